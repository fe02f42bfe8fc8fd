// Streammap is TeraSort's mapper for Hadoop Streaming. It reads offsets and 100-byte rows,
// and writes the rows' keys and values, all as raw bytes behind int32 lengths.
package main

import (
	"bufio"
	"io"
	"log"
	"os"
)

func main() {
	in, out := bufio.NewReaderSize(os.Stdin, 1<<16), bufio.NewWriterSize(os.Stdout, 1<<16)
	input := make([]byte, 4+8+4+100)
	row := input[16:]
	record := []byte{3: 10, 17: 90, 107: 0}
	for {
		if _, err := io.ReadFull(in, input); err == io.EOF {
			break
		} else if err != nil {
			log.Fatal(err)
		}
		copy(record[4:14], row[:10])
		copy(record[18:], row[10:])
		_, _ = out.Write(record) // Flush reports every error.
	}
	if err := out.Flush(); err != nil {
		log.Fatal(err)
	}
}
