package wire

import (
	"container/heap"
	"slices"

	"github.com/lualock/lualock/internal/fifo"
)

// callQueue holds the calls that wait in one lane. Upkeep calls leave it in the order of their WantedBy, so that a
// short lease does not run out behind long ones. Other calls leave it in order of arrival.
type callQueue struct {
	inOrder fifo.Queue[*call]
	// Most renewals come in the order of their deadlines. Only the others need this slower heap.
	outOfOrder deadlineHeap
}

func (q *callQueue) Len() int { return q.inOrder.Len() + len(q.outOfOrder) }

func (q *callQueue) Push(c *call) {
	if n := q.inOrder.Len(); c.Lane == Upkeep && n > 0 && c.WantedBy.Before((*q.inOrder.At(n - 1)).WantedBy) {
		heap.Push(&q.outOfOrder, c)
	} else {
		q.inOrder.Push(c)
	}
}

// Pop removes the next call. The queue must not be empty.
func (q *callQueue) Pop() *call {
	if len(q.outOfOrder) > 0 && (q.inOrder.Len() == 0 || q.outOfOrder[0].WantedBy.Before((*q.inOrder.At(0)).WantedBy)) {
		return heap.Pop(&q.outOfOrder).(*call)
	}
	return q.inOrder.Pop()
}

// RemoveIf removes the calls for which leaves returns true.
func (q *callQueue) RemoveIf(leaves func(*call) bool) {
	for range q.inOrder.Len() {
		if c := q.inOrder.Pop(); !leaves(c) {
			q.inOrder.Push(c)
		}
	}
	q.outOfOrder = slices.DeleteFunc(q.outOfOrder, leaves)
	heap.Init(&q.outOfOrder)
}

type deadlineHeap []*call

func (h *deadlineHeap) Len() int           { return len(*h) }
func (h *deadlineHeap) Less(i, j int) bool { return (*h)[i].WantedBy.Before((*h)[j].WantedBy) }
func (h *deadlineHeap) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *deadlineHeap) Push(c any)         { *h = append(*h, c.(*call)) }

func (h *deadlineHeap) Pop() any {
	last := len(*h) - 1
	c := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	if last == 0 {
		*h = nil // so that one burst does not pin its memory for good
	}
	return c
}
