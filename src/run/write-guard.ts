import { setTimeout as sleep } from 'node:timers/promises';
import type { Call, Ticket } from '../api/frame.js';
import type { KubeClient } from '../kube/client.js';
import { Writer } from '../kube/writer.js';
import { type Attempt, type Claim, type Ledger, readLedger, updateLedger } from './ledger.js';

/** How long one read of the claim lets an attempt write. Whoever displaces it waits this long before working. */
const TRUSTED_MS = 500;

/** The run no longer holds its claim in the epoch that this workflow knows. */
export class ClaimLostError extends Error {
  override readonly name = 'ClaimLostError';

  constructor(readonly by: string) {
    super(`The claim has passed to ${by}.`);
  }
}

export function letDisplacedWritersStop(): Promise<void> {
  return sleep(TRUSTED_MS);
}

/**
 * Lets one activity attempt write for as long as its run holds the claim and no later attempt has begun. The epoch and
 * the attempt's number are its fencing token.
 */
export class WriteGuard {
  readonly writer: Writer;
  private seenAt = { wall: 0, monotonic: 0 };
  private reading: Promise<void> | undefined;

  constructor(
    private readonly kube: KubeClient,
    private readonly ticket: Ticket,
    private readonly attempt: Attempt,
  ) {
    this.writer = new Writer(kube, () => this.check());
  }

  /** Notes in the claim where the run is, which shuts out every earlier attempt. Says whether that was news. */
  async enter({ position, view, afterFailure }: Call): Promise<boolean> {
    const displaces = afterFailure || this.attempt[1] > 1;
    const before = now();
    let news = false;
    await updateLedger(this.kube, (ledger) => {
      const claim = this.claimIn(ledger);
      news = JSON.stringify([claim.position, claim.view]) !== JSON.stringify([position, view]);
      Object.assign(claim, { attempt: this.attempt, position, view });
      return news || displaces;
    });
    this.seenAt = before;
    if (displaces) await letDisplacedWritersStop();
    return news;
  }

  claimIn(ledger: Ledger): Claim {
    const claim = ledger.claims.find((each) => each.scope === this.ticket.scope);
    if (claim?.run !== this.ticket.run) throw new ClaimLostError(claim ? `run ${claim.run}` : 'another workflow');
    if (claim.epoch !== this.ticket.epoch) throw new ClaimLostError(`workflow ${claim.view.workflowId}`);
    if ((claim.attempt[0] - this.attempt[0] || claim.attempt[1] - this.attempt[1]) > 0) {
      throw new Error('A later attempt of this run has begun.');
    }
    return claim;
  }

  private async check(): Promise<void> {
    if (this.age() <= TRUSTED_MS) return;
    this.reading ??= this.readClaim().finally(() => {
      this.reading = undefined;
    });
    await this.reading;
  }

  private async readClaim(): Promise<void> {
    // An answer that took long may date from before a freeze. Ask again, but let a slow link through in the end.
    for (let asked = 0; asked < 2 && this.age() > TRUSTED_MS; asked++) {
      const before = now();
      this.claimIn(await readLedger(this.kube));
      this.seenAt = before;
    }
  }

  /** By both clocks: the wall clock can be set back, and the monotonic one stops while a machine sleeps. */
  private age(): number {
    const { wall, monotonic } = now();
    return Math.max(wall - this.seenAt.wall, monotonic - this.seenAt.monotonic);
  }
}

function now(): { wall: number; monotonic: number } {
  return { wall: Date.now(), monotonic: performance.now() };
}
