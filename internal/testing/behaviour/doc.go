// Package behaviour tests the library from outside, through its exported API
// and on real servers. It has no code of its own.
package behaviour
