import { messageOf } from '../../core/errors.js';

/** A `problem` keeps runs from working, or breaks a promise. Its `detail`, and a warning's, names the fix. */
export interface Diagnosis {
  check: string;
  status: 'ok' | 'warning' | 'problem';
  detail: string;
}

export class Diagnoses {
  readonly all: Diagnosis[] = [];

  add(status: Diagnosis['status'], check: string, detail: string): void {
    this.all.push({ check, status, detail });
  }

  /** What `work` throws is a problem, and spares the other checks. */
  async attempt<T>(check: string, work: () => T | Promise<T>): Promise<T | undefined> {
    try {
      return await work();
    } catch (error) {
      this.add('problem', check, messageOf(error));
      return undefined;
    }
  }
}
