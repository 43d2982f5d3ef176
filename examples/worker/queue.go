package main

import (
	"errors"
	"time"

	"github.com/gomodule/redigo/redis"
)

const queueKey, donePrefix = "jobs:queue", "jobs:done:"

// queue delivers a message again and again until it is acknowledged, as SQS does. It is a sorted
// set, scored by the time of each message's next delivery. It needs the URL of a single server,
// and is only as durable as that server. A real queue also sets aside a job that keeps failing.
type queue struct{ pool *redis.Pool }

func openQueue(url string) *queue {
	const timeout = 3 * time.Second
	return &queue{&redis.Pool{MaxIdle: 1, Dial: func() (redis.Conn, error) {
		return redis.DialURL(url, redis.DialConnectTimeout(timeout), redis.DialReadTimeout(timeout), redis.DialWriteTimeout(timeout))
	}}}
}

func (q *queue) do(command string, args ...any) (any, error) {
	conn := q.pool.Get()
	defer conn.Close()
	return conn.Do(command, args...)
}

func (q *queue) send(message []byte) error {
	_, err := q.do("ZADD", queueKey, time.Now().UnixMilli(), message)
	return err
}

const receiveScript = `
local message = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', ARGV[1], 'LIMIT', 0, 1)[1]
if message then redis.call('ZADD', KEYS[1], ARGV[2], message) end
return message`

// receive returns the message that has been due the longest, and hides it for a while. It returns nil if none is due.
func (q *queue) receive(hideFor time.Duration) ([]byte, error) {
	now := time.Now()
	message, err := redis.Bytes(q.do("EVAL", receiveScript, 1, queueKey, now.UnixMilli(), now.Add(hideFor).UnixMilli()))
	if errors.Is(err, redis.ErrNil) {
		return nil, nil
	}
	return message, err
}

func (q *queue) acknowledge(message []byte) error {
	_, err := q.do("ZREM", queueKey, message)
	return err
}

// markDone keeps its record for a week, which must be longer than a job can stay in the queue.
// If the work writes to a database, keep the record there, in the same transaction.
func (q *queue) markDone(j job) error {
	_, err := q.do("SET", donePrefix+string(j.Token), 1, "EX", 7*24*60*60)
	return err
}

func (q *queue) isDone(j job) (bool, error) {
	return redis.Bool(q.do("EXISTS", donePrefix+string(j.Token)))
}
