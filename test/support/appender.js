// A second process that appends to a run.
import { Trail } from '../../dist/trail/trail.js';
import { untilFree } from './busy.js';

const { location, runId, count } = JSON.parse(process.argv[2]);
const trail = await Trail.open(location);
console.log('ready');
for (let index = 0; index < count; index++) {
  await untilFree(() =>
    trail.journal.write(runId, (run) =>
      run.append('message.received', { messageId: `other ${index}` }, { text: run.store('') }),
    ),
  );
}
await trail.close();
