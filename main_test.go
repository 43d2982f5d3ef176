package lualock_test

import (
	"context"
	"testing"

	"github.com/lualock/lualock/internal/testing/harness"
)

var ctx = context.Background()

func TestMain(m *testing.M) { harness.Main(m) }
