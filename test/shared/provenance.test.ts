import { join } from 'node:path';
import Ajv from 'ajv-draft-04';
import { workspaceTools } from 'ledgerun';
import { call, tool } from '../support/evidence.js';
import { agent, test } from '../support/runtime.js';
import { readShared } from './data.js';

test("provenance fits W3C's schema, and names nothing that it does not declare", async ({ start, folder, expect }) => {
  const check = tool('check', (_, ctx) =>
    ctx.check({ name: 'unit', commit: 'abc', criteria: [{ name: 'ok', passed: true }] }),
  );
  const script = [
    call('write_file', { path: 'a', content: '1' }),
    call('read_file', { path: 'a' }),
    call('search_files'),
    call('write_file', { path: 'a', content: '2' }),
    call('check'),
    'Done.',
  ];
  const runtime = await start(agent([...workspaceTools({ root: folder }), check], script), {
    folder: join(folder, '.ledgerun'),
  });
  const { id } = await runtime.run('agent', 'Go.', { grants: ['write_file'], work: 'CR-1' });
  const isValid = new Ajv({ strict: false, validateFormats: false }).compile(
    JSON.parse(readShared('vectors/prov-json/prov-json.schema.json')),
  );

  for (const artifact of [undefined, 'a']) {
    const { prefix, entity, activity, agent, ...relations } = await runtime.client.runs.provenance(id, { artifact });
    expect([isValid({ prefix, entity, activity, agent, ...relations }), isValid.errors]).toEqual([true, null]);
    expect(Object.keys(relations).sort()).toEqual([
      'actedOnBehalfOf',
      'used',
      'wasAssociatedWith',
      'wasAttributedTo',
      'wasDerivedFrom',
      'wasGeneratedBy',
    ]);
    expect(Object.keys({ ...entity, ...activity, ...agent })).toEqual(
      expect.arrayContaining([...new Set(JSON.stringify(relations).match(/lr:\w+/g))]),
    );
    expect(isValid({ entity: { 'lr:a': { 'lr:b': null } } })).toBe(false);
  }
});
