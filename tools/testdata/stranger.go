// This program runs its arguments under a lock. install-check.sh builds it outside the checkout.
package main

import (
	"context"
	"log"
	"os"
	"os/exec"

	"github.com/lualock/lualock"
)

func main() {
	client, err := lualock.Open(os.Getenv("LUALOCK_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	err = client.Do(context.Background(), "job", func(ctx context.Context, _ *lualock.Lock) error {
		cmd := exec.CommandContext(ctx, os.Args[1], os.Args[2:]...)
		cmd.Stdout = os.Stdout
		return cmd.Run()
	})
	if err != nil {
		log.Fatal(err)
	}
}
