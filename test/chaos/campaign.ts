import { messageOf } from '../../src/api/errors.js';
import { type Case, CONTROLS, describeCase, type FaultKind } from './faults.js';
import type { Baseline } from './lane.js';
import type { Lanes } from './lanes.js';
import type { NamedScenario } from './scenario.js';
import { type Choice, casesOf, isInShard, pack } from './schedule.js';

/** How often a case is planned before it is reported as not hit. */
const ROUNDS = 4;

export interface CampaignOptions extends Choice {
  spacing: number;
  write?: string;
  shard: number[];
  list?: boolean;
  log(line: string): void;
}

export interface Tally {
  planned: number;
  passed: number;
}

/** All the runs of one scenario. */
export class Campaign {
  writes: string[] = [];
  cases: Case[] = [];
  runs = 0;
  readonly failures: { cases: Case[]; problems: string[] }[] = [];
  private readonly passed = new Set<Case>();
  private baseline: Baseline;

  constructor(
    readonly scenario: NamedScenario,
    private readonly lanes: Lanes,
    private readonly options: CampaignOptions,
  ) {}

  /** Cases whose write never came, or never landed. */
  get missed(): Case[] {
    return this.cases.filter((each) => !this.passed.has(each) && !this.failures.some((f) => f.cases.includes(each)));
  }

  tally(fault: FaultKind): Tally {
    const cases = this.cases.filter((each) => each.fault === fault);
    return { planned: cases.length, passed: cases.filter((each) => this.passed.has(each)).length };
  }

  async run(): Promise<void> {
    const { scenario, options } = this;
    try {
      this.baseline = await this.lanes.use(scenario, (lane) => lane.baseline(scenario));
    } catch (error) {
      options.log(`FAILED with no fault: ${messageOf(error)}`);
      return void this.failures.push({ cases: [], problems: [messageOf(error)] });
    }
    this.writes = this.baseline.writes;
    options.log(`${this.writes.length} writes with no fault`);
    if (options.list) return;
    const chosen = this.writes.filter((write) => write.includes(options.write ?? ''));
    // A scenario that blocks is itself the test of a control.
    const faults = options.faults.filter((fault) => !(scenario.whenBlocked && CONTROLS.includes(fault)));
    this.cases = casesOf(chosen, { ...options, faults }).filter((each) => isInShard(each, options.shard));
    for (let round = 1; round <= ROUNDS; round++) {
      // One fault can keep the write of the next from coming, so in the end each case is alone.
      const spacing = round < ROUNDS - 1 ? options.spacing : Number.POSITIVE_INFINITY;
      await Promise.all(pack(this.missed, this.writes, spacing).map((cases) => this.attempt(cases)));
    }
  }

  /** Says whether the run passed. One that fails is halved for as long as a half fails too. */
  private async attempt(cases: Case[]): Promise<boolean> {
    const { scenario, baseline } = this;
    const { problems, hit } = await this.lanes
      .use(scenario, (lane) => lane.disturb(scenario, baseline, cases))
      .catch((error) => ({ problems: [`The lab could not be prepared: ${messageOf(error)}`], hit: [] }));
    this.runs++;
    const what =
      hit.length === 1 ? describeCase(hit[0]) : `${cases[0].fault} at ${hit.length} of ${cases.length} writes`;
    this.options.log(problems.length === 0 ? `ok, ${what}` : `FAILED, ${what}: ${problems[0]}`);
    if (problems.length === 0) {
      for (const each of hit) this.passed.add(each);
      return true;
    }
    const middle = Math.floor(hit.length / 2);
    const halves = middle > 0 ? [hit.slice(0, middle), hit.slice(middle)] : [];
    if ((await Promise.all(halves.map((half) => this.attempt(half)))).every(Boolean)) {
      this.failures.push({ cases: hit, problems });
      for (const each of hit) this.passed.delete(each);
    }
    return false;
  }
}
