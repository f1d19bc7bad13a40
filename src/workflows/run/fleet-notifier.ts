import { defineSignal, getExternalWorkflowHandle, patched, setHandler, workflowInfo } from '@temporalio/workflow';
import { LONGEST_WORKFLOW_ID, sizeOf } from '../../api/limits.js';
import { Message, type RunResult } from '../../api/run.js';
import { childStatusOf, childStatusOfOpen } from '../../fleet/child-status.js';
import { type ChildStatus, FleetMessage, type RunNews } from '../../fleet/state.js';
import type { RunState, WatchingFleet } from './state.js';

/** A fleet puts its workflow id under this key of its children's memos, which saves it the signal `follow`. */
export const PARENT_FLEET_MEMO = 'pawlFollower';

const MOST_FLEETS = 20;

/** Tells the fleets that follow a run when it blocks, waits, goes on or ends, so that none has to poll. */
export class FleetNotifier {
  /** Unknown after a continue-as-new, which may have cut off the last signal. */
  private told: string | undefined;
  /** One signal at a time, since Temporal does not keep the order of several. */
  private sending: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly run: { state: RunState },
    continued: boolean,
  ) {
    const parent = workflowInfo().memo?.[PARENT_FLEET_MEMO];
    if (!continued) {
      this.told = JSON.stringify(childStatusOfOpen(run.state.view));
      if (typeof parent === 'string') run.state.followers = [{ workflowId: parent, isParent: true }];
    }
    setHandler(defineSignal<[unknown]>(Message.follow), (workflowId) => {
      if (typeof workflowId !== 'string' || workflowId === '' || sizeOf(workflowId) > LONGEST_WORKFLOW_ID) return;
      const others = this.fleets.filter((each) => each.workflowId !== workflowId);
      run.state.followers = [...others, { workflowId }].slice(-MOST_FLEETS);
    });
  }

  tellOfChange(): void {
    const { view } = this.run.state;
    const status = childStatusOfOpen(view);
    const text = JSON.stringify(status);
    if (text === this.told || view.phase === 'finished') return;
    this.told = text;
    this.send(this.fleets, status);
  }

  /** The last thing that a run does, since a fleet may then start another with the same workflow id. */
  tellOfEnd(result: RunResult): Promise<unknown> {
    this.send(
      this.fleets.filter(({ isParent }) => !isParent),
      childStatusOf(result),
    );
    return this.sending;
  }

  private get fleets(): WatchingFleet[] {
    return this.run.state.followers ?? [];
  }

  private send(fleets: WatchingFleet[], status: ChildStatus): void {
    // An older worker may have had this run first, and passed over the memo or the signal.
    if (fleets.length === 0 || !patched('tell-followers')) return;
    const news: RunNews = { workflowId: workflowInfo().workflowId, status };
    // A fleet that has ended no longer cares.
    const signal = ({ workflowId }: WatchingFleet) =>
      getExternalWorkflowHandle(workflowId)
        .signal(FleetMessage.runChanged, news)
        .catch(() => {});
    this.sending = this.sending.then(() => Promise.all(fleets.map(signal)));
  }
}
