import { defineSignal, getExternalWorkflowHandle, patched, setHandler, workflowInfo } from '@temporalio/workflow';
import { LONGEST_WORKFLOW_ID, sizeOf } from '../../api/limits.js';
import { Message, type RunResult } from '../../api/run.js';
import { type ChildStatus, childStatusOf, childStatusOfOpen, FleetMessage, type RunNews } from '../../fleet/state.js';
import type { Follower, RunState } from './state.js';

/** A fleet puts its workflow id under this key of its children's memos, which saves it the signal `follow`. */
export const FOLLOWER_MEMO = 'pawlFollower';

const MOST_FOLLOWERS = 20;

/** Tells the fleets that follow a run when it blocks, waits, goes on or ends, so that none has to poll. */
export class Followers {
  /** Unknown after a continue-as-new, which may have cut off the last signal. */
  private told: string | undefined;
  /** One signal at a time, since Temporal does not keep the order of several. */
  private sending: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly run: { state: RunState },
    continued: boolean,
  ) {
    const parent = workflowInfo().memo?.[FOLLOWER_MEMO];
    if (!continued) {
      this.told = JSON.stringify(childStatusOfOpen(run.state.view));
      if (typeof parent === 'string') run.state.followers = [{ workflowId: parent, isParent: true }];
    }
    setHandler(defineSignal<[unknown]>(Message.follow), (workflowId) => {
      if (typeof workflowId !== 'string' || workflowId === '' || sizeOf(workflowId) > LONGEST_WORKFLOW_ID) return;
      const others = this.followers.filter((each) => each.workflowId !== workflowId);
      run.state.followers = [...others, { workflowId }].slice(-MOST_FOLLOWERS);
    });
  }

  tellOfChange(): void {
    const { view } = this.run.state;
    const status = childStatusOfOpen(view);
    const text = JSON.stringify(status);
    if (text === this.told || view.phase === 'finished') return;
    this.told = text;
    this.send(this.followers, status);
  }

  /** The last thing that a run does, since a fleet may then start another with the same workflow id. */
  tellOfEnd(result: RunResult): Promise<unknown> {
    this.send(
      this.followers.filter(({ isParent }) => !isParent),
      childStatusOf(result),
    );
    return this.sending;
  }

  private get followers(): Follower[] {
    return this.run.state.followers ?? [];
  }

  private send(followers: Follower[], status: ChildStatus): void {
    // An older worker may have had this run first, and passed over the memo or the signal.
    if (followers.length === 0 || !patched('tell-followers')) return;
    const news: RunNews = { workflowId: workflowInfo().workflowId, status };
    // A fleet that has ended no longer cares.
    const signal = ({ workflowId }: Follower) =>
      getExternalWorkflowHandle(workflowId)
        .signal(FleetMessage.runChanged, news)
        .catch(() => {});
    this.sending = this.sending.then(() => Promise.all(followers.map(signal)));
  }
}
