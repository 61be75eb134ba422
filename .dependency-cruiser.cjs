/** What each folder may import besides itself. docs/architecture.md gives the reasons. */
const mayImport = {
  core: [],
  trail: ['core'],
  activities: ['core', 'trail'],
  workflows: ['core', 'activities'],
  service: ['core', 'trail'],
  server: ['core', 'trail', 'activities', 'service', 'replay'],
  console: ['core', 'client'],
  replay: ['core', 'trail', 'activities', 'workflows', 'service'],
  client: ['core'],
  worker: ['core', 'trail', 'activities', 'workflows', 'service', 'replay', 'server', 'client'],
  cli: ['core', 'client', 'trail', 'activities', 'replay', 'server', 'worker'],
};

const folders = Object.keys(mayImport);
const within = (names) => `^(${names.join('|')})/`;
const rule = (name, from, to) => ({ name, severity: 'error', from, to });
const atRunTime = { dependencyTypesNot: ['type-only'] };

module.exports = {
  forbidden: [
    ...folders.map((folder) =>
      rule(
        `${folder}-direction`,
        { path: within([folder]) },
        { path: within(folders), pathNot: within([folder, ...mayImport[folder]]) },
      ),
    ),
    rule('no-cycles', {}, { circular: true, viaOnly: atRunTime }),
    rule('no-node-in-portable-code', { path: within(['core', 'client', 'workflows']) }, { dependencyTypes: ['core'] }),
    rule('core-is-pure', { path: '^core/' }, { path: 'node_modules', pathNot: 'node_modules/(zod|ms|@types/ms)/' }),
    rule(
      'client-is-light',
      { path: '^client/' },
      { path: 'node_modules|^core/(?!errors)', pathNot: 'eventsource-parser', ...atRunTime },
    ),
    rule(
      'workflows-take-types-only',
      { path: '^workflows/' },
      { path: '^(activities|core/(?!driver|limits|protocol))', ...atRunTime },
    ),

    rule('console-needs-no-zod', { path: '^console/' }, { path: '^core/(schemas|state|definitions)/', ...atRunTime }),
    rule('loop-knows-no-temporal', { path: '^workflows/agent-loop' }, { path: '@temporalio' }),
    rule(
      'cli-loads-lazily',
      { path: '^cli/(?!local/)' },
      { path: '^(cli/local|trail|activities|replay|server|worker)/', dynamic: false, ...atRunTime },
    ),
    rule(
      'no-dev-dependencies',
      // The console is shipped built.
      { path: within(folders), pathNot: '^console/' },
      { dependencyTypes: ['npm-dev', 'npm-no-pkg'], ...atRunTime },
    ),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'node', 'default', 'types'] },
  },
};
