// Package tree finds, signals and kills the descendants of a process.
//
// The root of a [Tree] is a subreaper: the kernel makes it the parent of its orphaned descendants,
// so no process can leave the tree by forking twice or calling setsid. The root's children are the
// tree's "top-level" processes.
//
// Listing a tree only finds processes to signal. A listing never proves that the tree is empty,
// because it races with forks, and because /proc may hide processes (mount option hidepid). The
// only proof is that wait4 in the root reports no children, which is the caller's job.
//
// Read tree.go first, and then signal.go and kill.go. The files for Linux document the functions
// that differ by system. macOS has weaker versions of them.
package tree
