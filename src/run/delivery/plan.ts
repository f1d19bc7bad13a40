import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { Check } from '../../api/run.js';
import { type KubeObject, keyOf, nameOf } from '../../kube/objects.js';
import { inBatches } from '../../lib/grouped.js';
import { digestOf } from '../../releases/digest.js';
import { failuresOf, finding, warning } from '../checks.js';
import type { PlanContext } from '../operation.js';
import type { Change } from './change.js';
import type { Edit } from './editor.js';
import { gitOpsOwnerOf } from './owners.js';
import { checkAgreement, checkRemovable, checkRendered } from './render/agreement.js';
import { GitSource, type Revision, whereOf } from './source.js';

/** What a run pins of its way through Git. */
export interface GitPin {
  /** `keyOf` each object that is changed there. */
  objects: string[];
  /** The same for every run on one scope, so that a successor finds the branches of the run that it supersedes. */
  branches: string;
  /** `keyOf` each object that the plan has rendered, and seen to be as in the cluster. Each commit must do so again. */
  rendered?: string[];
}

/** The time of one run of kustomize grows with the square of its objects. */
const RENDERED_TOGETHER = 25;
/** The summary goes into Temporal's history and into the run's record. */
const MOST_LISTED = 120;

export const CONFIGURE_GIT =
  "To have pawl make the change in Git, give this management cluster `git: { url, branch, path }` in the worker's configuration (PAWL_CONFIG).";

/** What a plan must say where the waiver of `gitops` takes its writes past the cluster's repository. */
export function bypassOf(
  { session, superseding }: PlanContext,
  waivers: string[] = [],
): Pick<GitPlan, 'checks' | 'summary'> | undefined {
  const { git } = session.settings;
  if (!git || !waivers.includes('gitops')) return undefined;
  const left = superseding !== undefined && git.pullRequests ? ` No pull request of run ${superseding} is closed.` : '';
  const text = say`With gitops waived, every change goes to the API server, and not to ${{ repository: whereOf(git) }}. Whatever applies those files may undo it.${left}`;
  return { checks: [finding('waived', 'gitops/bypassed', text)], summary: [text.message] };
}

export class GitPlan {
  readonly checks: Check[] = [];
  private readonly commits: { key: string; line: string; patch: Buffer | undefined }[] = [];
  private readonly objects = new Set<string>();
  /** For each object that a change has needed, whether it renders to what the cluster has. */
  private readonly agrees = new Map<string, boolean>();
  private readonly refused = new Set<string>();
  /** Those that it was asked about, and that Git does not deliver. */
  private readonly direct = new Set<string>();
  /** Each change that is expected, with those that can share its runs of kustomize. */
  private readonly batches = new Map<Change, Change[]>();
  private sharingPays = false;

  private constructor(
    private readonly context: PlanContext,
    private readonly source: GitSource,
    private revision: Revision,
  ) {}

  /** Undefined where the cluster has no repository, or the request waives `gitops` to write past it. */
  static async open(context: PlanContext, waivers: string[] = []): Promise<GitPlan | undefined> {
    const { name, settings } = context.session;
    if (!settings.git || bypassOf(context, waivers)) return undefined;
    if (settings.git.path === undefined) {
      const text = say`The worker's configuration does not say which folder of ${{ url: settings.git.url }} is this management cluster's.`;
      const remedy = `Set clusters.${name}.git.path to that folder, or to "." if the repository serves no other cluster.`;
      throw refusal('git/no-path', text, remedy);
    }
    context.progress('Reading the Git repository');
    const source = await GitSource.open(context);
    return new GitPlan(context, source, await source.latest());
  }

  get summary(): string[] {
    const what = this.source.pulls ? 'pull request' : 'commit';
    const more = this.commits.length - MOST_LISTED;
    const lines = this.commits.slice(0, MOST_LISTED).map(({ line }) => `${what}: ${line}`);
    return more > 0 ? [...lines, `and ${more} more ${what}${more > 1 ? 's' : ''}`] : lines;
  }

  /** Git delivers an object that a GitOps tool has marked, or that its files plainly hold. */
  async takes(object: KubeObject): Promise<boolean> {
    const owner = await gitOpsOwnerOf(this.context.kube, object);
    if (!owner && !this.revision.manifests.has(object, true)) {
      this.direct.add(keyOf(object));
      return false;
    }
    if (owner?.suspended) {
      const text = say`${{ tool: owner.tool }} (${{ owner: owner.owner }}) does not sync ${{ object: nameOf(object) }} by itself, so the run waits until someone syncs it.`;
      this.checks.push(warning('git/not-synced', text));
    }
    this.take(object);
    return true;
  }

  take(...objects: KubeObject[]): void {
    for (const object of objects) this.objects.add(keyOf(object));
  }

  has(object: KubeObject): boolean {
    return this.objects.has(keyOf(object));
  }

  hasOnlyValuesOf(object: KubeObject): Promise<boolean> {
    return this.revision.editor.hasOnlyValuesOf(this.revision.manifests, object);
  }

  /** Says that these will be rehearsed in this order, and that none builds on another. That only saves time. */
  expect(changes: Change[]): void {
    for (const batch of inBatches(changes, RENDERED_TOGETHER)) for (const each of batch) this.batches.set(each, batch);
  }

  /** Works a change into the files as the earlier ones leave them. */
  async rehearse(change: Change): Promise<void> {
    const { source, revision, context } = this;
    if (change.updates.some(({ live }) => this.refused.has(keyOf(live)))) return;
    try {
      const batch = (this.sharingPays && this.batches.get(change)) || [];
      const ahead = batch.slice(batch.indexOf(change));
      for (const each of batch) this.batches.delete(each);
      if (ahead.length > 1) await revision.editor.prepare(revision.manifests, ahead);
      const edit = await revision.editor.apply(revision.manifests, change);
      this.sharingPays = edit.views.some((view) => 'object' in view && view.isShareable);
      await this.judge(change, edit);
      const { manifests } = edit;
      const files = manifests.filesChangedSince(revision.manifests);
      if (files.length === 0) {
        const text = say`Git will have this change before its turn, so it may be applied too early: ${{ change: change.title }}.`;
        this.checks.push(warning('git/too-early', text));
        return;
      }
      this.revision = context.exported
        ? await source.commit(revision, manifests, change.title)
        : { ...revision, manifests };
      const patch = context.exported && (await source.repository.patchOf(this.revision.commit));
      this.commits.push({ key: change.key, line: `${change.title} (${files.join(', ')})`, patch });
    } catch (error) {
      // The later changes of these objects would only fail for the lack of this one.
      for (const { live } of change.updates) this.refused.add(keyOf(live));
      this.add(failuresOf(error));
    }
  }

  private async judge(change: Change, { views, warnings }: Edit): Promise<void> {
    const { agrees } = this;
    this.add([...warnings, ...views.flatMap(checkRendered)]);
    for (const view of views) {
      const key = keyOf(view.live);
      // Only the first rendering of an object can be held against the cluster.
      const isFirst = !agrees.has(key);
      const faults = isFirst ? await checkAgreement(this.context.kube, this.revision.manifests, change, view) : [];
      this.add([...faults, ...checkRemovable(change, view)]);
      agrees.set(key, agrees.get(key) !== false && 'object' in view && faults.length === 0);
    }
    for (const { model, copy } of change.copies ?? []) agrees.set(keyOf(copy), agrees.get(keyOf(model)) === true);
  }

  private add(checks: Check[]): void {
    for (const check of checks)
      if (!this.checks.some(({ message }) => message === check.message)) this.checks.push(check);
  }

  /**
   * Undefined where the run has nothing to do with Git. `scope` tells its branches from those of other runs. A rollback
   * also undoes what the `superseded` run has changed, which has to go the same way back.
   */
  async pin(scope: string, superseded?: GitPin): Promise<GitPin | undefined> {
    const { uid, superseding, exported } = this.context;
    // Of one width, so that the order of their names is that of the commits.
    const width = Math.max(2, String(this.commits.length).length);
    for (const [index, { key, patch }] of this.commits.entries())
      exported?.set(`${String(index + 1).padStart(width, '0')}-${key}.patch`, patch ?? '');
    if (this.objects.size === 0 && superseding === undefined) return undefined;
    const branches = `pawl/${scope.replace(/[^a-z0-9]+/g, '-')}-${digestOf([uid, scope]).slice(0, 8)}/`;
    // It proves the token and the project now, and not at the first change.
    await this.source.pulls?.find(`${branches}plan`, Number.POSITIVE_INFINITY);
    if (!this.checks.some(({ level }) => level === 'fail'))
      this.checks.push(finding('pass', 'git/ok', say`Every edit can be made in ${{ repository: this.source.where }}.`));
    const rendered = [...this.agrees].flatMap(([key, agrees]) => (agrees ? key : [])).sort();
    if (rendered.length > 0 && rendered.length === this.agrees.size && this.refused.size === 0) {
      const text = 'The files render to what the cluster has, and each edit changes only what is planned.';
      this.checks.push(finding('pass', 'render/ok', text));
    }
    const earlier = superseded?.objects.filter((key) => !this.direct.has(key)) ?? [];
    return { objects: [...new Set([...this.objects, ...earlier])].sort(), branches, rendered };
  }
}
