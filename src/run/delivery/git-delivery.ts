/** Takes a run's changes into Git. The branch and the Git host say what has been done; the cluster only notes each push. */
import type { StepResult } from '../../api/activities.js';
import { durationMs } from '../../api/duration.js';
import { refusal } from '../../api/errors.js';
import { type Reason, reason, say } from '../../api/reasons.js';
import type { OwnerRules } from '../../api/window.js';
import { type KubeObject, keyOf, nameOf } from '../../kube/objects.js';
import { SourceError } from '../../lib/net/http.js';
import { digestOf } from '../../releases/digest.js';
import { heldByOwner } from '../closure.js';
import type { StepContext } from '../operation.js';
import { pinnedAt } from '../plan/pin.js';
import { blocked, waiting } from '../step-result.js';
import { load, store } from '../store.js';
import type { Change } from './change.js';
import { descriptionOf } from './description.js';
import type { Edit } from './editor.js';
import { holdAt, nextTurnOf } from './hold.js';
import type { Manifests } from './manifests.js';
import type { GitPin } from './plan.js';
import { isClosedByPawl, type PullRequest, type PullRequests } from './pull-requests.js';
import { checkAgreement, checkRendered } from './render/agreement.js';
import { GitSource, type Revision } from './source.js';

const PUSH_ATTEMPTS = 6;

export class GitDelivery {
  private constructor(
    private readonly context: StepContext<unknown>,
    private readonly source: GitSource,
    private readonly prefix: string,
    private readonly rendered: string[] = [],
  ) {}

  static async open(context: StepContext<{ git?: GitPin }>): Promise<GitDelivery> {
    if (!context.pinned.git) throw new Error('The saved plan changes nothing in Git.');
    const { branches, rendered } = context.pinned.git;
    return new GitDelivery(context, await GitSource.open(context), branches, rendered);
  }

  /** Does the next thing that the change needs, and says what it then waits on. */
  async advance(
    change: Change,
    rules?: OwnerRules,
    branch = `${this.prefix}${this.context.run}-${change.key}`,
  ): Promise<StepResult> {
    for (let attempt = 1; attempt <= PUSH_ATTEMPTS; attempt++) {
      const result = await this.tryOnce(change, branch, rules);
      if (result) return result;
    }
    throw new SourceError(`${this.source.where} moved ${PUSH_ATTEMPTS} times while pawl was pushing.`);
  }

  async firstMerged(changes: Change[]): Promise<Change | undefined> {
    const { manifests, editor } = await this.source.latest();
    for (const change of changes) if (await editor.has(manifests, change)) return change;
    return undefined;
  }

  /** Its branch is not the run's, so the pull request stays open, and a later run does not open it again. */
  async offerRemoval(title: string, objects: KubeObject[]): Promise<{ held: KubeObject[]; notes: Reason[] }> {
    const { manifests, editor } = await this.source.latest();
    const held: KubeObject[] = [];
    for (const object of objects) if (await editor.holds(manifests, object)) held.push(object);
    const key = `remove-${digestOf(held.map(keyOf).sort()).slice(0, 8)}`;
    const branch = this.prefix.replace(/\/$/, `-${key}`);
    const result = await this.advance({ key, title, updates: [], removals: held }, undefined, branch);
    const url = result.state === 'waiting' && result.askAgainInMs && result.object;
    return { held, notes: url ? [reason('git/removal-to-merge', say`${title}: merge ${{ url }}.`)] : [] };
  }

  /** Says which pull requests it has closed. */
  async withdraw(): Promise<Reason[]> {
    const closed: Reason[] = [];
    for await (const { pulls, pull, branch, tip } of this.ownBranches()) {
      if (pull?.state === 'open') {
        await pulls.close(pull);
        closed.push(reason('git/pull-request-withdrawn', say`Closed ${{ url: pull.url }}.`));
      }
      if (await this.hasOthersWork(branch, pull)) continue;
      // A rule may forbid the deletion, and a branch too many harms nothing.
      await this.source.repository.push('', branch, tip).catch(() => this.context.signal.throwIfAborted());
    }
    return closed;
  }

  /** For a run that has stopped, and so no longer looks at its window. Its step ends the hold. */
  async holdAll(): Promise<void> {
    for await (const { pulls, pull } of this.ownBranches()) if (pull?.state === 'open') await pulls.hold(pull);
  }

  /** Each with its newest pull request, and only while this attempt may write. */
  private async *ownBranches() {
    const { repository, pulls } = this.source;
    if (!pulls) return;
    for (const [branch, tip] of await repository.branches(`${this.prefix}*`)) {
      const pull = await pulls.find(branch, 0);
      await this.context.writer.guard();
      yield { pulls, pull, branch, tip };
    }
  }

  /** Undefined where a branch moved meanwhile. */
  private async tryOnce(change: Change, branch: string, rules?: OwnerRules): Promise<StepResult | undefined> {
    const { context, source } = this;
    const { repository, pulls, config } = source;
    const since = branch.startsWith(this.prefix) && (await pinnedAt(context.kube, context.run));
    // Before the branch is read, so that a merge in between cannot look like a revert.
    const pull = await pulls?.find(branch, since ? Date.parse(since) : 0);
    const base = await source.latest();
    const edit = await this.edited(base, change);
    const { manifests } = edit;
    const earlier = pulls ? undefined : await this.pushedBefore(change, base);
    if (manifests.filesChangedSince(base.manifests).length === 0) return this.awaitingSync(change);

    const hasEnded = pull && pull.state !== 'open' && !isClosedByPawl(pull);
    const ended = hasEnded ? pull.url : earlier && `commit ${earlier.slice(0, 12)}`;
    if (ended && context.resumedFrom !== ended) return pull?.state === 'closed' ? closed(ended) : reverted(ended);
    const behind = pull?.state === 'open' ? undefined : await this.awaitingOthers(change, base, edit);
    if (behind) return behind;
    if (pulls) return this.viaPullRequest(pulls, change, { base, manifests, branch, last: pull }, rules);
    const held = heldByOwner(context, rules);
    if (held) return held;
    const { commit } = await source.commit(base, manifests, this.messageOf(change));
    await context.writer.guard();
    if (!(await repository.push(commit, config.branch))) return undefined;
    await this.notePush(change, commit);
    return this.awaitingSync(change);
  }

  /** The branch may have moved since the plan, so what the plan could render must still be rendered. */
  private async edited({ editor, manifests }: Revision, change: Change): Promise<Edit> {
    const edit = await editor.apply(manifests, change);
    const [lost] = edit.views.filter(({ live }) => this.rendered.includes(keyOf(live))).flatMap(checkRendered);
    if (!lost || edit.manifests.filesChangedSince(manifests).length === 0) return edit;
    throw refusal(lost.code ?? 'render/lost', lost, `${lost.remedy} Or revert what has changed since the plan.`);
  }

  /** Someone else's change of the same objects would arrive together with this one. */
  private async awaitingOthers(change: Change, base: Revision, { views }: Edit): Promise<StepResult | undefined> {
    for (const view of views.filter(({ live }) => this.rendered.includes(keyOf(live)))) {
      const [fault] = await checkAgreement(this.context.kube, base.manifests, change, view);
      const about = { object: nameOf(view.live), remedy: fault?.remedy };
      if (fault) return waiting('render/differs', say`the management cluster to follow Git. ${fault}`, about);
    }
    return undefined;
  }

  /** The first commit that made this change. A force-push leaves no trace of it in Git, hence the note. */
  private async pushedBefore(change: Change, base: Revision): Promise<string | undefined> {
    const noted = await load<string>(this.context.kube, this.context.run, noteOf(change));
    if (noted) return noted;
    // The try that pushed it may not have got as far as the note.
    const found = await this.source.repository.commitWith(this.trailerOf(change), base.commit);
    if (found) await this.notePush(change, found.id);
    return found?.id;
  }

  private notePush(change: Change, commit: string): Promise<void> {
    const { kube, writer, run } = this.context;
    return store(kube, writer, run, noteOf(change), commit);
  }

  private async viaPullRequest(
    pulls: PullRequests,
    change: Change,
    { base, manifests, branch, last }: { base: Revision; manifests: Manifests; branch: string; last?: PullRequest },
    rules: OwnerRules | undefined,
  ): Promise<StepResult | undefined> {
    const { context, source } = this;
    const { repository, config } = source;
    const pollMs = durationMs(config.pullRequests?.pollEvery ?? '0');
    const heeded = context.disruptive && rules;
    const { shut, closure, askAgainInMs } = holdAt(context.window, Date.now(), pollMs, heeded);
    // A removal's pull request outlives the run, so nothing would end its hold.
    const pausing = context.pausing && branch.startsWith(this.prefix);
    const heldFor = pausing ? `pawl resume ${context.run}` : shut && `the maintenance window, which ${shut}`;
    const waitOn = ({ url }: PullRequest): StepResult => {
      const about = { object: url, askAgainInMs, dueAt: nextTurnOf(context.window, Date.now(), heeded) };
      if (!heldFor) return waiting('git/merge', say`the merge of ${{ url }}`, about);
      if (closure && !pausing)
        return { ...waiting(closure.code, say`${closure}. Until then ${{ url }} is held`, about), held: true };
      const text = say`${{ until: heldFor }}. Until then ${{ url }} is held`;
      return waiting(pausing ? 'git/held-for-pause' : 'git/held-for-window', text, about);
    };
    if (heldFor && last && isClosedByPawl(last)) return waitOn(last);
    let pull = last?.state === 'open' ? last : undefined;
    const tip = await repository.fetch(branch);
    const emptied = pull && tip ? await this.withoutChange(change, tip) : undefined;
    const dropped = emptied && `the commit of ${pull?.url}`;
    if (dropped && context.resumedFrom !== dropped) return reverted(dropped);
    // An earlier try's commit serves, unless it has been merged and reverted since.
    if (emptied || !tip || last?.state === 'merged' || (await this.isOutdated(change, tip, base, manifests))) {
      const edited = emptied ? (await this.edited(emptied, change)).manifests : manifests;
      const { commit } = await source.commit(emptied ?? base, edited, this.messageOf(change));
      await context.writer.guard();
      if (!(await repository.push(commit, branch, tip ?? ''))) return undefined;
    }
    const text = descriptionOf(context.run, context.plan, change, Boolean(context.window ?? heeded));
    const description = context.session.redactor.text(text);
    if (pull && (heldFor ? pull.draft : !pull.held)) return waitOn(pull);
    await context.writer.guard();
    pull ??= await pulls.open({ branch, base: config.branch, title: change.title, description, held: !!heldFor });
    await (heldFor ? pulls.hold(pull) : pulls.release(pull));
    return waitOn(pull);
  }

  /** A pull request's branch, if a force-push has left it with neither pawl's commit nor its change. */
  private async withoutChange(change: Change, tip: string): Promise<Revision | undefined> {
    if (await this.source.repository.commitWith(this.trailerOf(change), tip)) return undefined;
    const revision = await this.source.at(tip);
    return (await revision.editor.has(revision.manifests, change)) ? undefined : revision;
  }

  /**
   * Whether the base has changed the files under pawl's commit. Rebasing for less would dismiss the reviews on a busy
   * branch again and again, and a commit that someone has added is theirs to keep.
   */
  private async isOutdated(change: Change, tip: string, base: Revision, manifests: Manifests): Promise<boolean> {
    const { repository } = this.source;
    const own = await repository.commitWith(this.trailerOf(change), tip);
    if (own?.id !== tip || own.parent === base.commit) return false;
    const files = manifests.filesChangedSince(base.manifests);
    const then = await repository.files(own.parent, files);
    return files.some((file) => then.get(file)?.id !== base.entries.get(file)?.id);
  }

  /** Someone has added a commit to the branch, and it is nowhere else. */
  private async hasOthersWork(branch: string, pull: PullRequest | undefined): Promise<boolean> {
    const { repository } = this.source;
    const tip = pull?.state === 'merged' ? undefined : await repository.fetch(branch);
    return tip !== undefined && !/^Pawl-Change: /m.test(await repository.messageOf(tip));
  }

  private awaitingSync({ updates }: Change): StepResult {
    const objects = updates.map(({ live }) => nameOf(live));
    const text = say`${{ object: objects.join(' and ') }} to get the change that is in ${{ repository: this.source.where }}`;
    const remedy =
      'See why the GitOps tool does not apply it, as with `flux get all -A` or `argocd app get`. To give the change up, revert it in Git and abort the run.';
    return waiting('git/sync', text, { object: objects[0], remedy });
  }

  private messageOf(change: Change): string {
    const { plan, session } = this.context;
    const lines = [change.title, '', this.trailerOf(change), `Pawl-Plan: ${plan.digest.slice(0, 12)}`, ''];
    return session.redactor.text(lines.join('\n'));
  }

  private trailerOf({ key }: Change): string {
    return `Pawl-Change: ${this.context.run}/${key}`;
  }
}

function noteOf({ key }: Change): string {
  return `pushed-${digestOf(key).slice(0, 12)}`;
}

function closed(url: string): StepResult {
  const remedy = 'A resume opens a new pull request, unless this one has been reopened.';
  return {
    ...blocked('git/closed', say`${{ url }} was closed without a merge.`, { object: url, remedy }),
    abort: true,
  };
}

function reverted(object: string): StepResult {
  const remedy = 'A resume makes the change again. To leave it out, abort the run.';
  return blocked('git/reverted', say`Someone has reverted or dropped ${{ object }} in Git.`, { object, remedy });
}
