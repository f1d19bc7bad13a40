/** A wait that has just begun, or is now on something else, is reported after this long. */
export const NEWS_MS = 3_000;

const SHORTEST_REST_MS = 100;
const LONGEST_REST_MS = 30_000;
/** Changes come in bursts, as when one controller answers another. */
const BURST = 8;

/** How often a wait looks: a tenth of its age apart, so that it ends at most that much late. */
export class Pace {
  private readonly began: number;
  private nextAt = Number.NEGATIVE_INFINITY;

  constructor(
    since: string | undefined,
    private readonly now = Date.now,
  ) {
    // `since` is by Temporal's clock.
    this.began = Math.min(since ? Date.parse(since) : now(), now());
  }

  /** Between two looks at what is not watched. */
  restMs(): number {
    return Math.min(SHORTEST_REST_MS + (this.now() - this.began) / 10, LONGEST_REST_MS);
  }

  /** Before the look that follows a change. Objects that change all the time then cost no more than polling them. */
  delayMs(): number {
    const [now, restMs] = [this.now(), this.restMs()];
    this.nextAt = Math.max(this.nextAt, now - BURST * restMs) + restMs;
    return Math.max(0, this.nextAt - now);
  }
}
