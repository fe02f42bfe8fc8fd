package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/examples/jobs"
	_ "github.com/spillway/spillway/hadoop" // For --yarn.
	"github.com/spillway/spillway/mapreduce/driver"
)

func newRunCommand() *cobra.Command {
	run := func(ctx context.Context, cmd *cobra.Command, args []string) int {
		return driver.Run(ctx, cmd.CommandPath(), args, cmd.OutOrStdout(), cmd.ErrOrStderr(), jobs.All...)
	}
	cmd := &cobra.Command{
		Use:                "run [PROGRAM [-D key=value]... ARGS]",
		Short:              "Run an example MapReduce job, or list them",
		DisableFlagParsing: true, // The driver has its own, which users' programs share.
		RunE: func(cmd *cobra.Command, args []string) error {
			if status := run(cmd.Context(), cmd, args); status != 0 {
				return exitError{status: status}
			}
			return nil
		},
	}
	cmd.SetHelpFunc(func(cmd *cobra.Command, _ []string) { run(context.Background(), cmd, nil) })
	return cmd
}
