// Loaded once for all runs, before the sandbox is frozen, where each workflow would otherwise load its own copy.
import './index.js';

// The SDK takes a stack trace of every promise, in case someone asks where a workflow stands. That is nearly half
// of the cost of a workflow task, and here the journal already has the answer.
Reflect.deleteProperty(Error, 'stackTraceLimit');
