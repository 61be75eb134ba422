import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from '@modelcontextprotocol/client';
import { getDefaultEnvironment } from '@modelcontextprotocol/client/stdio';
import type { McpOptions } from '../../../core/definitions/mcp-tools.js';
import { limits } from '../../../core/limits.js';
import { scrubText } from '../../gate/scrub.js';

const STDERR_CHARS = 2000;
const GRACE_MS = 2000;

/**
 * A server on stdio, in a process group of its own. The SDK's transport leaves it in ours, where the Ctrl-C that
 * drains a worker would kill it in the middle of a write.
 */
export class ServerProcess implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** The end of what it wrote there, scrubbed. */
  lastWords = '';
  private child: ChildProcessWithoutNullStreams | undefined;
  private readonly lines = new ReadBuffer({ maxBufferSize: limits.resultBytes });

  constructor(private readonly options: Pick<McpOptions, 'command' | 'cwd' | 'env'>) {}

  async start(): Promise<void> {
    const { command: [program = '', ...args] = [], cwd, env } = this.options;
    const child = spawn(program, args, { cwd, env: { ...getDefaultEnvironment(), ...env }, detached: true });
    this.child = child;
    for (const source of [child, child.stdin]) source.on('error', (error: Error) => this.onerror?.(error));
    child.stdout.on('data', (piece: Buffer) => this.receive(piece));
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.lastWords = scrubText(this.lastWords + text).slice(-STDERR_CHARS);
    });
    child.on('close', () => {
      this.child = undefined;
      this.onclose?.();
    });
    await once(child, 'spawn');
  }

  async send(message: JSONRPCMessage): Promise<void> {
    if (!this.child) throw new Error('The connection has closed.');
    this.child.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    const { child } = this;
    if (!child?.pid) return;
    const closed = new Promise((resolve) => child.once('close', resolve));
    child.stdin.end();
    for (const signal of ['SIGTERM', 'SIGKILL']) {
      await Promise.race([closed, setTimeout(GRACE_MS, undefined, { ref: false })]);
      try {
        if (this.child) process.kill(-child.pid, signal);
      } catch {
        // It has just ended.
      }
    }
  }

  private receive(piece: Buffer): void {
    try {
      this.lines.append(piece);
    } catch (error) {
      this.onerror?.(error as Error);
      return void this.close();
    }
    for (;;) {
      try {
        const message = this.lines.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch (error) {
        // One line that is no message spoils no other.
        this.onerror?.(error as Error);
      }
    }
  }
}
