const KB = 1024;
const MB = 1024 * KB;

/** Every bound on what comes from outside. docs/reference.md lists them. */
export const limits = {
  requestBytes: 8 * MB,
  resultBytes: 64 * MB,
  resultDepth: 1000,
  /** Of each of an SSH command's two outputs. */
  commandOutputBytes: 8 * MB,
  /** A model's reply, which may hold images. */
  replyBytes: 32 * MB,
  /** A longer result is cut for the model alone, and kept whole in the trail. */
  modelResultChars: 100_000,
  /** Of an operation's arguments and result, in its view. */
  excerptChars: 2000,
  errorChars: 20_000,
  previewChars: 100_000,
  reasonChars: 10_000,
  jsonDepth: 100,
  /** Content that nests deeper is not looked through for secrets, but masked whole. */
  maskDepth: 500,
  toolCallsPerReply: 500,
  callsAtOncePerRun: 32,
  /** How often a model is asked to mend an answer that misses the agent's `output` schema. */
  corrections: 2,
  messagesPerRun: 10_000,
  agentDepth: 8,
  grants: 100,
  ids: 16,
  idChars: 200,
  /** For a launched process's request, which may be a prompt with images. */
  gatewayBytes: 32 * MB,
  auditLogBytes: 256 * MB,
  /** A signed note, such as a checkpoint, and a file of verifier keys. */
  noteBytes: MB,
  /** A case, a baseline, or a history in Temporal's JSON. */
  jsonFileBytes: 256 * MB,
  /** For an export that is replayed, and so held whole. Verifying one takes any size. */
  recordingBytes: 1024 * MB,
  /** A line of an export, and an unpacked history, which Temporal ends at a fifth of this. */
  exportLineBytes: 256 * MB,
  requestsPerCall: 1000,
  recordsPerCall: 1000,
  /** Tasks of a run, criteria of one kind in a task, and ids in a claim. */
  criteria: 100,
  /** A larger state is recorded by its digest alone, and cannot be given back. */
  stateBytes: 8 * MB,
  mcpTools: 1000,
  /** How many operations a process can add to the journal after its run has ended. */
  refusalsAfterEnd: 100,
  labels: 32,
  subjects: 100,
  pageSize: 1000,
  /** For a schema, an approval rule, or a function that gives a model or instructions. */
  hookMs: 30_000,
  callTimeoutMs: 12 * 3_600_000,
  /** A vendor that asks for a longer wait gets no retry. */
  retryAfterMs: 24 * 3_600_000,
} as const;
