package spillway_test

import (
	"context"
	"fmt"
	"log"

	"github.com/spillway/spillway"
	"github.com/spillway/spillway/keys"
)

func ExampleSorter() {
	type Person struct {
		Name, City string
		Age        int
	}
	people := []Person{{"Ada", "Oslo", 36}, {"Ben", "Lima", 29}, {"Cy", "Oslo", 52}}

	s, err := spillway.NewSorter(context.Background(), spillway.Options{}, func(p *Person, key, value *keys.Codec) {
		key.String(&p.City)
		key.Desc().Int(&p.Age)
		value.String(&p.Name)
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, p := range people {
		if err := s.Add(p); err != nil {
			break // Sorted reports it too.
		}
	}
	for p, err := range s.Sorted() {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(p.City, p.Age, p.Name)
	}
	if err := s.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// Lima 29 Ben
	// Oslo 52 Cy
	// Oslo 36 Ada
}
