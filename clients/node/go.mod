// There is no Go code of ours here. Some npm packages ship .go files, and this
// file keeps node_modules out of the library's module, and so out of "go test ./...".
module github.com/lualock/lualock/clients/node
