// This program is stranger.go for an application that uses both nested modules.
package main

import (
	"context"
	"log"
	"os"
	"os/exec"

	"github.com/redis/go-redis/v9"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/lualockgoredis"
	"github.com/lualock/lualock/lualockotel"
)

func main() {
	options, err := redis.ParseURL(os.Getenv("LUALOCK_URL"))
	if err != nil {
		log.Fatal(err)
	}
	client, err := lualockgoredis.New(redis.NewClient(options), lualockotel.WithTelemetry())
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
