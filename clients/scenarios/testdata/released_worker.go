// This program is built against the released Go client. It takes the same arguments as the workers
// that were released for Python and Node: URL count|turn HEX-NAME ROUNDS|LABEL.
package main

import (
	"context"
	"encoding/hex"
	"errors"
	"log"
	"os"
	"strconv"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock"
)

func main() {
	if err := run(os.Args[1], os.Args[2], os.Args[3], os.Args[4]); err != nil {
		log.Fatal(err)
	}
}

func run(url, job, hexName, argument string) error {
	name, nameErr := hex.DecodeString(hexName)
	store, storeErr := redis.DialURL(url)
	client, err := lualock.Open(url)
	if err := errors.Join(nameErr, storeErr, err); err != nil {
		return err
	}
	defer client.Close()

	if job == "turn" {
		return client.Do(context.Background(), string(name), func(context.Context, *lualock.Lock) error {
			_, err := store.Do("RPUSH", "order", argument)
			return err
		})
	}
	rounds, err := strconv.Atoi(argument)
	for ; rounds > 0 && err == nil; rounds-- {
		err = client.Do(context.Background(), string(name), func(_ context.Context, lock *lualock.Lock) error {
			fence, _ := lock.Fence()
			n, readErr := redis.Int(store.Do("GET", "counter"))
			_, writeErr := store.Do("SET", "counter", n+1)
			_, err := store.Do("RPUSH", "fences", fence)
			return errors.Join(readErr, writeErr, err)
		}, lualock.WithFence())
	}
	return err
}
