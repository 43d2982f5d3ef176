package main

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"
)

// jsonStream prints one JSON document piece by piece. Its first field is a list that may be too long to keep in memory.
type jsonStream struct {
	field  string
	opened bool
}

// streamJSON adds items to the list. It is not a method because a method cannot have type parameters.
func streamJSON[T any](s *jsonStream, items []T) error {
	out := new(bytes.Buffer)
	for _, item := range items {
		encoded, err := json.Marshal(item)
		if err != nil {
			return err
		}
		if s.opened {
			fmt.Fprintf(out, ",\n    %s", encoded)
		} else {
			fmt.Fprintf(out, "{\n  %q: [\n    %s", s.field, encoded)
		}
		s.opened = true
	}
	_, err := out.WriteTo(stdout)
	return err
}

// finish ends the list, and then the document with the fields of rest.
func (s *jsonStream) finish(rest any) error {
	encoded, err := json.MarshalIndent(rest, "", "  ")
	if err != nil {
		return err
	}
	end := "\n  ]"
	if !s.opened {
		end = fmt.Sprintf("{\n  %q: []", s.field)
	}
	_, err = fmt.Fprintf(stdout, "%s,%s\n", end, bytes.TrimPrefix(encoded, []byte("{")))
	return err
}

func jsonFlag(cmd *cobra.Command, asJSON *bool) {
	cmd.Flags().BoolVar(asJSON, "json", false, "print one JSON document")
}

func printJSON(document any) error {
	encoder := json.NewEncoder(stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}
