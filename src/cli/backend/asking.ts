import { Message } from '../../api/run.js';
import { query } from '../../service/temporal/calls.js';
import type { Backend } from './backend.js';
import type { PendingWork } from './watch.js';

export const QUERY_MS = 5000;
export const UNSERVED_MS = 4000;
/** A worker that comes back to a halted run leaves no trace, so only another query finds it. */
const ASK_AGAIN_MS = 15_000;

/** Asks a workflow for its status, and notices a worker's silence, with few queries: Temporal Cloud bills each. */
export class Asking<Status> {
  private unanswered = { sign: '', at: 0 };
  private checked = '';
  private told = '';

  constructor(
    private readonly backend: Backend,
    private readonly workflowId: string,
    private readonly withinMs: number,
    private readonly onSilence: () => Promise<void>,
  ) {}

  /** Undefined where no worker answers, or none has in this state. */
  async status(pending: PendingWork): Promise<Status | undefined> {
    const { sign, at } = this.unanswered;
    if (sign === pending.sign && (pending.acting || performance.now() - at < ASK_AGAIN_MS)) return undefined;
    const answer = await query<Status>(this.backend, this.workflowId, this.withinMs, Message.status);
    if (answer || this.backend.role !== 'client') return answer;
    this.unanswered = { sign: pending.sign, at: performance.now() };
    await this.tell(pending);
    return undefined;
  }

  /** A worker that has died with a task in hand shows only by its silence. `isSure` spares the query. */
  async checkWorker(pending: PendingWork, isSure: boolean): Promise<void> {
    if (this.backend.role !== 'client' || pending.quietMs <= UNSERVED_MS) return;
    if (isSure) return this.tell(pending);
    if (this.checked === pending.sign) return;
    this.checked = pending.sign;
    await this.status(pending);
  }

  private async tell({ sign }: PendingWork): Promise<void> {
    if (this.told === sign) return;
    this.told = sign;
    await this.onSilence();
  }
}
