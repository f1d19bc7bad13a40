import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { type FaultProxy, startFaultProxy } from '../../lab/fault-proxy.js';
import { type LabTemporal, startTemporal } from '../../lab/temporal.js';
import { waitForSuccess } from '../../lab/wait.js';
import { messageOf } from '../../src/api/errors.js';
import { startHarness } from '../support/harness.js';
import { type Case, CONTROLS } from './faults.js';
import type { Harness, Scenario, Setup } from './scenario.js';
import { differences, endState, faultsAfterStop, listObjects, type Objects } from './state.js';
import { Trial } from './trial.js';

/** Deleted pods take a moment to go, and the stand-ins a moment to get over an API server's restart. */
const SETTLE_MS = 20_000;

const DENIAL = /^The run (cannot be (aborted|rolled back)|reached its end before there was a safe point)/;

export interface Baseline {
  writes: string[];
  state: unknown;
}

export interface Verdict {
  /** Empty where the run ended as the undisturbed one did. */
  problems: string[];
  hit: Case[];
  writes: string[];
}

/** A lab, a Temporal server and a fault proxy, on which runs take turns. */
export class Lane {
  harness: Harness | undefined;
  proxy: FaultProxy;
  setup: Setup;
  private temporal: LabTemporal;
  private scenario: Scenario | undefined;
  private before: Objects;

  /** Runs the scenario with no fault. */
  async baseline(scenario: Scenario): Promise<Baseline> {
    const trial = await this.prepare(scenario, []);
    const { outcome, message } = await trial.run();
    assert.equal(outcome, scenario.outcome, message);
    for (const pattern of scenario.mustWrite ?? []) {
      const found = trial.writes.some((write) => pattern.test(write));
      assert(found, `No write matches ${pattern}:\n${trial.writes.join('\n')}`);
    }
    let state;
    const unsettled = await this.settle((next) => {
      const changes = state ? differences(state, next) : ['not looked at twice'];
      state = next;
      return [...next.leftovers.map((each) => `left over: ${each}`), ...changes];
    });
    assert.deepEqual(unsettled, []);
    return { writes: trial.writes, state };
  }

  async disturb(scenario: Scenario, baseline: Baseline, cases: Case[]): Promise<Verdict> {
    const trial = await this.prepare(scenario, cases);
    const problems = await trial
      .run()
      .then((result) => this.judge(result, trial, baseline))
      .catch((error) => [messageOf(error)]);
    // A reset after this can leave a pod behind, probably because the controller manager's caches lag.
    if (cases.some(({ fault }) => fault === 'api-restart')) await this.stop();
    return { problems, hit: trial.hit, writes: trial.writes };
  }

  /** A control either takes effect, or the cluster has given a reason why not and the run has gone on to its end. */
  private async judge({ outcome, message, warnings }, trial: Trial, baseline: Baseline): Promise<string[]> {
    const control = trial.hit.find(({ fault }) => CONTROLS.includes(fault))?.fault.split('+')[0];
    if (outcome === { abort: 'aborted', cancel: 'aborted', rollback: 'rolledBack' }[control]) {
      return this.settle((state) => faultsAfterStop(this.harness.lab, state, this.before));
    }
    if (outcome !== this.scenario.outcome) return [`The outcome is ${outcome}: ${message}`];
    const denied = warnings.some((each) => DENIAL.test(each) && !/Cannot reach/.test(each));
    if (trial.controlPending && !denied) return [`The ${control} was dropped: ${warnings}`];
    return this.compare(baseline);
  }

  /** How the cluster now differs from the end of the undisturbed run. */
  compare(baseline: Baseline, patienceMs = SETTLE_MS): Promise<string[]> {
    return this.settle((state) => differences(baseline.state, state), patienceMs);
  }

  async restartTemporal(whileDown: () => Promise<void>): Promise<void> {
    await this.temporal.kill();
    await whileDown();
    await this.temporal.restart();
    await this.reconnect();
  }

  /** A new server with an empty database, at the old address. */
  async replaceTemporal(): Promise<void> {
    await this.temporal.stop();
    this.temporal = await startTemporal({ port: Number(this.temporal.address.split(':')[1]) });
    await this.reconnect();
  }

  async stop(): Promise<void> {
    const { harness } = this;
    if (!harness) return;
    await this.setup?.stop?.();
    Object.assign(this, { harness: undefined, scenario: undefined, setup: undefined });
    // A wait for a run's result would otherwise be retried on the closed connection, which throws in a timer.
    await harness.clear().catch(() => {});
    await this.proxy.stop();
    await harness.stop();
    await this.temporal.stop();
  }

  private async prepare(scenario: Scenario, cases: Case[]): Promise<Trial> {
    if (this.scenario !== scenario) {
      if (this.scenario?.keepsLab) await this.stop();
      else await this.setup?.stop?.();
      if (!this.harness) {
        this.harness = await startHarness();
        this.temporal = this.harness.temporal;
        this.proxy = await startFaultProxy(this.harness.lab);
      }
      this.setup = await scenario.setUp(this.harness.lab);
      this.scenario = scenario;
    }
    await this.harness.clear();
    await scenario.prepare(this.harness, this.setup);
    await this.harness.clear();
    this.proxy.requests.length = 0;
    this.before = await listObjects(this.harness.lab);
    return new Trial(this, scenario, cases);
  }

  private async settle(problemsOf: (state) => string[] | Promise<string[]>, patienceMs = SETTLE_MS): Promise<string[]> {
    for (const end = Date.now() + patienceMs; ; await sleep(250)) {
      const problems = await endState(this.harness.lab, this.scenario, this.before).then(problemsOf, (error) => [
        messageOf(error),
      ]);
      if (problems.length === 0 || Date.now() >= end) return problems;
    }
  }

  private reconnect(): Promise<void> {
    const { workflowService } = this.harness.client;
    return waitForSuccess('Temporal to answer', () => workflowService.describeNamespace({ namespace: 'default' }));
  }
}
