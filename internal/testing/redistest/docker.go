package redistest

import (
	"context"
	"errors"
	"fmt"
	"path"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/ory/dockertest/v3"
	"github.com/ory/dockertest/v3/docker"
)

const (
	defaultImage = "redis:7"
	runLabel     = "lualock.test.run"
	pullTimeout  = 30 * time.Second

	// These are as the server sees them inside its container. The plain port is the one that the image exposes,
	// because dockertest stalls for a second if that port is not published.
	containerPort    = "6379"
	containerTLSPort = "6380"
	containerDir     = "/redistest"
)

type dockerBackend struct {
	pool  *dockertest.Pool
	image string // always with a tag
}

func newDocker(image string) (backend, error) {
	pool, err := dockertest.NewPool("")
	if err == nil {
		ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
		defer cancel()
		err = pool.Client.PingWithContext(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("no Docker engine: %w", err)
	}
	if !strings.Contains(path.Base(image), ":") {
		image += ":latest"
	}
	// dockertest would pull the image itself, but with no time limit.
	if _, err := pool.Client.InspectImage(image); err != nil {
		ctx, cancel := context.WithTimeout(context.Background(), pullTimeout)
		defer cancel()
		pull := docker.PullImageOptions{Repository: image, Context: ctx}
		if err := pool.Client.PullImage(pull, docker.AuthConfiguration{}); err != nil {
			return nil, fmt.Errorf("image %s is not local and cannot be pulled (%w): "+
				"make one with tools/debian-image.sh and name it in LUALOCK_TEST_IMAGE", image, err)
		}
	}
	return &dockerBackend{pool: pool, image: image}, nil
}

func (b *dockerBackend) String() string { return "in Docker, image " + b.image }

func (b *dockerBackend) start(s spec, j *janitor) (process, error) {
	if (s.unix || s.member) && runtime.GOOS != "linux" {
		return nil, fmt.Errorf("%w: a unix socket or a topology's network cannot leave Docker's virtual machine; "+
			"set LUALOCK_TEST_BACKEND=local", errUnavailable)
	}
	colon := strings.LastIndex(b.image, ":")
	options := &dockertest.RunOptions{
		Repository:   b.image[:colon],
		Tag:          b.image[colon+1:],
		Entrypoint:   []string{"redis-server"},
		Cmd:          s.commandLine(containerDir, "0.0.0.0", containerPort, containerTLSPort),
		Labels:       map[string]string{runLabel: j.dir},
		PortBindings: map[docker.Port][]docker.PortBinding{},
	}
	for inside, outside := range map[string]int{containerPort + "/tcp": s.port, containerTLSPort + "/tcp": s.tlsPort} {
		if outside != 0 && !s.member {
			options.ExposedPorts = append(options.ExposedPorts, inside)
			options.PortBindings[docker.Port(inside)] = []docker.PortBinding{{HostIP: loopback, HostPort: strconv.Itoa(outside)}}
		}
	}
	if s.member {
		options.Cmd = s.commandLine(containerDir, loopback, strconv.Itoa(s.port), strconv.Itoa(s.tlsPort))
	}
	resource, err := b.pool.RunWithOptions(options, func(host *docker.HostConfig) {
		host.PublishAllPorts = false
		if s.member {
			host.NetworkMode = "host"
		}
		if s.member || s.unix || s.tlsPort != 0 {
			host.Binds = []string{s.dir + ":" + containerDir + ":z"}
		}
	})
	if err != nil {
		return nil, err
	}
	return container{client: b.pool.Client, id: resource.Container.ID}, nil
}

type container struct {
	client *docker.Client
	id     string
}

func (c container) pause() error  { return c.client.PauseContainer(c.id) }
func (c container) resume() error { return c.client.UnpauseContainer(c.id) }

func (c container) kill() error {
	err := c.client.RemoveContainer(docker.RemoveContainerOptions{ID: c.id, Force: true, RemoveVolumes: true})
	if gone := new(docker.NoSuchContainer); errors.As(err, &gone) {
		return nil
	}
	return err
}

func (c container) exited() (string, bool) {
	info, err := c.client.InspectContainer(c.id)
	if err != nil {
		return err.Error(), true
	}
	if info.State.Running {
		return "", false
	}
	var output strings.Builder
	logs := docker.LogsOptions{Container: c.id, Stdout: true, Stderr: true, OutputStream: &output, ErrorStream: &output}
	if err := c.client.Logs(logs); err != nil {
		return err.Error(), true
	}
	return output.String(), true
}

// removeContainers removes every container of the run that owns dir.
func removeContainers(dir string) error {
	pool, err := dockertest.NewPool("")
	if err != nil {
		return err
	}
	found, err := pool.Client.ListContainers(docker.ListContainersOptions{
		All: true, Filters: map[string][]string{"label": {runLabel + "=" + dir}},
	})
	if err != nil {
		return err
	}
	results := make(chan error)
	for _, c := range found {
		go func() { results <- container{client: pool.Client, id: c.ID}.kill() }()
	}
	for range found {
		err = errors.Join(err, <-results)
	}
	return err
}
