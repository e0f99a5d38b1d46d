// Package peering is the standby's side of --ride-out, and the HTTP protocol between a standby and
// the holder.
//
// A holder that rides out outages states a long lease duration, so an ordinary standby is slow to
// replace it. A peer may take over after the short duration. In return it keeps promising the
// holder to wait, which lets the job continue while the server is away.
//
//  1. The standby writes an offer to the Lease, with its address and a public key (standby.go).
//  2. The holder sends questions to that address (client.go), and the standby signs each one as its
//     promise (server.go).
//  3. The holder admits the standby as a peer.
//  4. If the holder keeps asking but stops renewing, while the peer can still write, the peer stops
//     promising so that it can take over (takeover.go).
//
// The rules that make this safe are in package election, in peers.go and promises.go.
// Read standby.go first.
package peering
