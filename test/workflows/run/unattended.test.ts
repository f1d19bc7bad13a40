import { expect, test } from 'vitest';
import { machineOf } from '../../../src/upgrades/workload/cluster/group.js';
import { mayBeInEtcd } from '../../../src/upgrades/workload/undo.js';
import { accept, adopt } from '../../../src/workflows/run/controls.js';
import { transition } from '../../../src/workflows/run/runner.js';
import { startingState } from '../../../src/workflows/run/state.js';

const runbook = { steps: () => [{ id: 'roll', activity: 'roll', title: 'Roll' }], undoSteps: () => [] };
const facts = { runbook, now: 0, historyIsLong: false };
const answered = ({ state, command }, answer) => transition(state, { ...command, answer }, facts);
const ready = (state) => transition(state, { type: 'ready' }, facts);

function failed() {
  const view = { run: 'run-1', phase: 'running', mode: 'upgrade', since: new Date(0).toISOString() };
  const locked = {
    input: { onFailure: 'rollback' },
    plan: { changes: true },
    settings: { stepMs: 60_000 },
    lockRef: {},
  };
  return answered(ready({ ...startingState(view), ...locked }), { state: 'blocked', cause: 'No Node.', triedMs: 0 });
}

test("onFailure's rollback passes for a person's neither after an outage nor in the lock", () => {
  const outage = answered(failed(), { state: 'failed', reason: 'Away.', triedMs: 0 });
  for (const { command } of [failed(), ready(outage.state)])
    expect(command).toMatchObject({
      question: { unattended: true },
      call: { position: { requested: ['rollback'], unattended: true } },
    });
  const { position, view } = failed().command.call;
  const heir = adopt({ ...outage.state, requests: [] }, { ...outage.state, position, view }, true);
  expect(heir.requests).toEqual([{ mode: 'rollback', unattended: true }]);

  const asked = answered(ready(accept(outage.state, 'rollback')), { state: 'failed', reason: 'Away.', triedMs: 0 });
  expect(ready(asked.state).command).toMatchObject({
    question: { unattended: undefined },
    call: { position: { requested: ['rollback'] } },
  });
});

test.each([
  ['has bootstrap data and no Node', {}, true],
  ['has no bootstrap data yet', { bootstrap: {} }, false],
  ['has a Node', { nodeRef: { name: 'a' } }, false],
  ['is not touched by the rollback', { to: { version: 'v1.32.0', infrastructure: 'new' } }, false],
  ['has external etcd, and keeps its version', { external: {}, to: { version: 'v1.32.0' } }, false],
  ['has external etcd, and would lose its version', { external: {} }, true],
])('a Machine of the control plane that %s', (_, facts, doubtful) => {
  const { bootstrap = { dataSecretName: 'a' }, nodeRef, external, to = { version: 'v1.31.0' } } = facts;
  const object = { spec: { kubeadmConfigSpec: { clusterConfiguration: { etcd: { external } } } } };
  const machines = [machineOf({ metadata: {}, spec: { bootstrap }, status: { nodeRef } })];
  const groups = [{ id: 'control-plane', role: 'controlPlane', version: 'v1.32.0', object, machines }];
  const moves = [{ id: 'control-plane', from: { version: 'v1.32.0', infrastructure: 'new' }, to }];
  expect(mayBeInEtcd({ groups }, { moves }) !== undefined).toBe(doubtful);
});
