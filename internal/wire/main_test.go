package wire

import (
	"os"
	"testing"

	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestMain(m *testing.M) { os.Exit(redistest.Main(m)) }
