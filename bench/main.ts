await import('./peers.js');
await import('./scaling.js');
