import { Lane } from './lane.js';
import type { NamedScenario } from './scenario.js';

interface Job {
  scenario: NamedScenario;
  begin(lane: Lane): void;
}

/** Shares out runs among a few labs. A lab stays with its scenario while that has runs waiting. */
export class Lanes {
  private readonly idle: Lane[];
  private readonly waiting: Job[] = [];

  constructor(count: number) {
    this.idle = Array.from({ length: count }, () => new Lane());
  }

  async use<T>(scenario: NamedScenario, work: (lane: Lane) => Promise<T>): Promise<T> {
    const lane = this.idle.pop() ?? (await new Promise<Lane>((begin) => this.waiting.push({ scenario, begin })));
    try {
      return await work(lane);
    } catch (error) {
      // The lab itself may be what broke.
      await lane.stop();
      throw error;
    } finally {
      // Later, so that the runs which follow from this one are waiting by then.
      setImmediate(() => this.handOn(lane, scenario));
    }
  }

  async stop(): Promise<void> {
    await new Promise(setImmediate);
    await Promise.all(this.idle.map((lane) => lane.stop()));
  }

  private handOn(lane: Lane, last: NamedScenario): void {
    const same = this.waiting.findIndex(({ scenario }) => scenario === last);
    const [job] = this.waiting.splice(Math.max(same, 0), 1);
    if (job) job.begin(lane);
    else this.idle.push(lane);
  }
}
