import { z } from 'zod';
import type { ApprovalRule } from '../../core/definitions/approval.js';
import type { AnyTool } from '../../core/definitions/tool.js';
import type { Request } from '../../core/protocol.js';
import type { Intent } from '../gate/action.js';
import type { Scene } from './scene.js';
import { toolIntent } from './tool.js';

// No tool of a user's can have this name.
const NAME = '(approval)';
const COVERS = 'This one question. What follows from the answer is up to the code of the workflow';
const input = z.object({ summary: z.string(), details: z.unknown().optional() });

/** A workflow's own question to a person: a call that does nothing, and needs an approval. */
export function approvalIntent(scene: Scene, { summary, details, rule }: Request & { kind: 'approval' }): Intent {
  const tool: AnyTool = {
    name: NAME,
    description: `A decision that the workflow of ${scene.agent.name} asks for.`,
    version: 'built-in',
    input,
    effect: 'read',
    polling: true,
    approval: () => ({ ...(rule as ApprovalRule), scope: 'call' }),
    summary: (args) => args.summary,
    run: () => true,
  };
  const { key, prepare } = toolIntent(scene, { name: NAME, text: JSON.stringify({ summary, details }) }, tool);
  return {
    key,
    async prepare(known, step) {
      const action = await prepare(known, step);
      if (action.requirement) action.requirement.shown.covers = COVERS;
      return action;
    },
  };
}
