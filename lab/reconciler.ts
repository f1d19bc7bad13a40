import { hasStatus, KubeError, UnknownKindError, UnreachableError } from '../src/kube/errors.js';

const FIRST_RETRY_MS = 25;
const LONGEST_RETRY_MS = 500;

/** Runs `pass` after each trigger, never twice at once, and again after it fails. */
export class Reconciler {
  /** Why the latest pass failed, if it did. */
  lastError: unknown;
  private wanted = false;
  private running = false;
  private stopped = false;
  private retryMs = FIRST_RETRY_MS;
  private alarm: { at: number; timer: NodeJS.Timeout } | undefined;

  constructor(private readonly pass: () => Promise<void>) {}

  readonly trigger = (): void => {
    this.wanted = true;
    if (this.running) return;
    this.running = true;
    setImmediate(() => void this.run());
  };

  /** Only the earliest alarm is kept, so each pass asks again for whatever it still awaits. */
  triggerAt(at: number): void {
    if (this.stopped || (this.alarm && this.alarm.at <= at)) return;
    clearTimeout(this.alarm?.timer);
    const ring = () => {
      this.alarm = undefined;
      this.trigger();
    };
    this.alarm = { at, timer: setTimeout(ring, Math.max(1, at - Date.now())) };
  }

  stop(): void {
    this.stopped = true;
    clearTimeout(this.alarm?.timer);
  }

  private async run(): Promise<void> {
    while (this.wanted && !this.stopped) {
      this.wanted = false;
      try {
        await this.pass();
        this.lastError = undefined;
        this.retryMs = FIRST_RETRY_MS;
      } catch (error) {
        if (!isFromCluster(error) && String(error) !== String(this.lastError)) console.error('lab:', error);
        this.lastError = error;
        this.triggerAt(Date.now() + this.retryMs);
        this.retryMs = Math.min(this.retryMs * 2, LONGEST_RETRY_MS);
      }
    }
    this.running = false;
  }
}

function isFromCluster(error: unknown): boolean {
  return error instanceof KubeError || error instanceof UnreachableError || error instanceof UnknownKindError;
}

/** As `Promise.all`, but one failure waits for the rest, so that no work outlives its pass. */
export async function settleAll(work: Promise<unknown>[]): Promise<void> {
  const failure = (await Promise.allSettled(work)).find((result) => result.status === 'rejected');
  if (failure) throw failure.reason;
}

export function ignoreGone(error: unknown): void {
  if (!hasStatus(error, 404)) throw error;
}
