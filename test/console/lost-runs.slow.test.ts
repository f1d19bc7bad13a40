import { afterAll, beforeAll, expect, test } from 'vitest';
import { waitFor } from '../../lab/wait.js';
import { waitingOn } from '../upgrades/workload/support.js';
import { startTeam } from './support.js';

let [team, olga, anna, vera, dora] = [];

beforeAll(async () => {
  team = await startTeam();
  [olga, anna, vera, dora] = await Promise.all(['olga', 'anna', 'vera', 'dora'].map(team.as));
});

afterAll(async () => {
  await team?.stop();
  expect(team.faults).toEqual([]);
});

const offered = ({ offers }) => offers.map(({ control, obstacle }) => (obstacle ? `not ${control}` : control));
const answerTo = async (person, path) => {
  const { status, body } = await person.send(path, {});
  return [status, body.causes?.[0].code];
};

test('a run of which only the lock is left is shown, and is resumed only by an operator of its cluster', async () => {
  const web = await team.web();
  web.setFaults({ undrainable: ['workers'] });
  const { run, workflowId } = await olga.start({ ...web.input, timeouts: { lease: '2s' } });
  await anna.approve(run);
  await team.attach(workflowId).until(waitingOn(/workers/));
  await team.attach(workflowId).handle.terminate();
  // As with a new Temporal server, and a console that has never seen the run.
  const execution = { namespace: 'default', workflowExecution: { workflowId } };
  await team.client.workflowService.deleteWorkflowExecution(execution);
  const count = () => team.client.workflow.count(`WorkflowId = '${workflowId}'`);
  await waitFor('Temporal to forget it', async () => (await count()).count === 0, { intervalMs: 500 });
  await team.restartConsole();
  await expect.poll(() => olga.ask('/api/me')).toBeDefined();

  const path = `/api/runs/${run}`;
  const page = await olga.ask(path);
  expect(page).toMatchObject({ terminated: true, status: { run, cluster: 'lab', phase: 'running' } });
  expect(page.status.nextAdvice.flat()).toContainEqual({ action: 'control', control: 'resume', run });
  expect(offered(page)).toEqual(['resume', 'abort', 'rollback']);
  expect(offered(await vera.ask(`${path}?cluster=lab`))).toEqual(['not resume', 'not abort', 'not rollback']);
  // `dev` is another name of the same cluster, and dora's roles are only for that name.
  expect((await dora.send(`${path}?cluster=dev`)).status).toBe(403);
  for (const person of [vera, anna, dora]) {
    for (const control of ['resume', 'abort', 'rollback'])
      expect(await answerTo(person, `${path}/${control}`)).toEqual([403, 'role/lacking']);
  }
  expect((await count()).count).toBe(0);

  web.setFaults({});
  expect((await olga.ask(`${path}/resume`, {})).message).toContain('taking it over');
  expect((await olga.until(run, 'finished')).status.outcome).toBe('done');
  const { runs } = await olga.ask(`/api/history?cluster=lab&search=${run}`);
  expect(runs[0].controls).toMatchObject([{ control: 'resume', name: 'olga@example.com', verified: true }]);
  expect(await answerTo(olga, `${path}/resume`)).toEqual([409, 'run/control-rejected']);
});

test.each([
  ['abort', 'aborted'],
  ['rollback', 'rolledBack'],
])('a paused run whose workflow was terminated is listed as unfinished, and takes %s', async (control, outcome) => {
  const web = await team.web();
  const { run, workflowId } = await dora.start({ ...web.input, cluster: 'dev', requireApproval: true });
  const workflow = team.attach(workflowId);
  await workflow.until('awaitingApproval');
  // It then stops between taking its lock and its first change.
  await workflow.send('pause');
  await workflow.send('approve');
  await workflow.until('paused');
  await waitFor('its lock to say so', async () => !(await workflow.handle.describe()).raw.pendingActivities.length);
  await workflow.handle.terminate();

  const listed = await waitFor('the list to show it', async () =>
    (await dora.ask('/api/runs')).runs.find((each) => each.run === run && each.terminated && each.unfinished),
  );
  expect(listed).toMatchObject({ phase: 'paused', cluster: 'dev' });
  await dora.ask(`/api/runs/${run}/${control}`, {});
  expect((await dora.until(run, 'finished')).status.outcome).toBe(outcome);
});
