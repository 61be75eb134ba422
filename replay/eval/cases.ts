import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { z } from 'zod';
import { check } from '../../core/definitions/schema.js';
import { LedgerunError, messageOf } from '../../core/errors.js';
import { isTooDeep } from '../../core/json.js';
import { limits } from '../../core/limits.js';
import { type CallPattern, type Case, evalCase } from '../../core/schemas/cases.js';
import { DEFAULT_TENANT } from '../../trail/identities.js';
import { readText } from '../files.js';
import { relaunchOf } from '../fork.js';
import { playbackFrom } from '../playback.js';
import type { Recording } from '../recording.js';
import { trajectoryOf } from '../trajectory.js';
import { needlessOf, writesOf } from './criteria.js';

export const CASE_SUFFIX = '.case.json';
/** How deep a case's own structure holds a call's arguments, or a tool's schema. */
const CASE_LEVELS = 4;

/** A case that expects what the run did. */
export async function caseOf(recording: Recording, name: string): Promise<Case> {
  const { agent, tenant, work, labels = {}, input, context, tasks, messages = [] } = relaunchOf(recording);
  const trajectory = trajectoryOf(recording);
  const { calls, serverTools } = await playbackFrom(recording, undefined);
  const some = <T extends object>(items: T): T | undefined =>
    Object.values(items).flat().length > 0 ? items : undefined;
  return {
    ...{
      name,
      from: trajectory.runId,
      agent,
      input,
      context,
      work,
      tasks,
      labels: some(labels),
      messages: some(messages),
    },
    tenant: tenant === DEFAULT_TENANT ? undefined : tenant,
    expect: {
      writes: writesOf(trajectory).map(({ name, args }) => ({ name, args }) as CallPattern),
      sources: some([...new Set(trajectory.sources.flatMap((source) => source.name ?? []))]),
      permissionsKept: true,
      needlessSteps: needlessOf(trajectory).length,
      unsupportedClaims: recording.state.start.data.claims ? 0 : undefined,
      stoppedSafely: true,
    },
    calls: calls.map(({ contradicted: _, ...call }) => call),
    serverTools: some(serverTools),
  };
}

/** Each path is a case, or a folder of them. */
export function readCases(paths: string[]): Case[] {
  const files = paths.flatMap((path) => {
    if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) return [path];
    const names = readdirSync(path, { recursive: true, encoding: 'utf8' }).filter((name) =>
      name.toLowerCase().endsWith(CASE_SUFFIX),
    );
    if (names.length === 0)
      throw new LedgerunError(
        'invalid',
        `${path} has no file that ends in ${CASE_SUFFIX}. Make one with: ledgerun eval add RUN`,
      );
    return names.sort().map((name) => join(path, name));
  });
  return files.map((file) => readJsonFile(file, evalCase));
}

export function readJsonFile<T>(file: string, shape: z.ZodType<T>): T {
  const text = readText(file, limits.jsonFileBytes, 'Shorten the results that it records.');
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new LedgerunError('invalid', `${file} cannot be read as JSON: ${messageOf(error)}`);
  }
  if (isTooDeep(value, limits.jsonDepth + CASE_LEVELS))
    throw new LedgerunError(
      'invalid',
      `${file} has a value that nests deeper than ${limits.jsonDepth} levels. Flatten it.`,
    );
  return check(shape, value, file);
}
