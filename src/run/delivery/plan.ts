/** Decides for each object whether Git delivers its changes, and tries every edit before the run begins. */
import { Refusal } from '../../api/errors.js';
import type { Check } from '../../api/run.js';
import { type KubeObject, keyOf, nameOf } from '../../kube/objects.js';
import { digestOf } from '../../releases/digest.js';
import type { PlanContext } from '../operation.js';
import type { Change } from './change.js';
import { type GitOpsOwner, gitOpsOwnerOf } from './owners.js';
import { GitSource, type Revision, whereOf } from './source.js';

/** What a run pins of its way through Git. */
export interface GitPin {
  /** `keyOf` each object that is changed there. */
  objects: string[];
  /** The same for every run on one scope, so that a successor finds the branches of the run that it supersedes. */
  branches: string;
}

export const CONFIGURE_GIT =
  "To have pawl make the change in Git, give this cluster `git: { url, branch, path }` in the worker's configuration (PAWL_CONFIG).";

/** What a plan must say where the waiver of `gitops` takes its writes past the cluster's repository. */
export function bypassOf(
  { session, superseding }: PlanContext,
  waivers: string[] = [],
): Pick<GitPlan, 'checks' | 'summary'> | undefined {
  const { git } = session.settings;
  if (!git || !waivers.includes('gitops')) return undefined;
  const left = superseding !== undefined && git.pullRequests ? ` No pull request of run ${superseding} is closed.` : '';
  const message = `With gitops waived, every change goes to the API server, and not to ${whereOf(git)}. Whatever applies those files may undo it.${left}`;
  return { checks: [{ name: 'gitops', level: 'waived', message }], summary: [message] };
}

export class GitPlan {
  readonly checks: Check[] = [];
  readonly summary: string[] = [];
  private readonly objects = new Set<string>();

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
      throw new Refusal({
        check: 'git',
        message: `The worker's configuration does not say which folder of ${settings.git.url} is this cluster's.`,
        remedy: `Set clusters.${name}.git.path to that folder, or to "." if the repository serves no other cluster.`,
      });
    }
    context.progress('Reading the Git repository');
    const source = await GitSource.open(context);
    return new GitPlan(context, source, await source.latest());
  }

  /** Git delivers an object that a GitOps tool has marked, or that its files plainly hold. */
  async takes(object: KubeObject): Promise<boolean> {
    const owner = await gitOpsOwnerOf(this.context.kube, object);
    if (!owner && !this.revision.manifests.has(object, true)) return false;
    if (owner?.suspended) this.checks.push(suspended(object, owner));
    this.take(object);
    return true;
  }

  take(object: KubeObject): void {
    this.objects.add(keyOf(object));
  }

  has(object: KubeObject): boolean {
    return this.objects.has(keyOf(object));
  }

  hasOnlyValuesOf(object: KubeObject): boolean {
    return this.revision.manifests.hasOnlyValuesOf(object);
  }

  /** Works a change into the files as the earlier ones leave them. */
  async rehearse(change: Change): Promise<void> {
    const { source, revision, context } = this;
    try {
      const manifests = revision.manifests.with(change);
      const files = [...manifests.changedSince(revision.manifests).keys()];
      const what = source.forge ? 'pull request' : 'commit';
      if (files.length === 0) {
        const message = `Git will have this before its turn, so it may not wait for what comes first: ${change.title}.`;
        this.checks.push({ name: 'git', level: 'warn', message });
        return;
      }
      this.summary.push(`${what}: ${change.title} (${files.join(', ')})`);
      this.revision = context.exported
        ? await source.commit(revision, manifests, change.title)
        : { ...revision, manifests };
      const name = `${String(this.summary.length).padStart(2, '0')}-${change.key}.patch`;
      context.exported?.set(name, await source.repository.patchOf(this.revision.commit));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      for (const { check, ...cause } of error.causes) this.checks.push({ name: check, level: 'fail', ...cause });
    }
  }

  /** Undefined where the run has nothing to do with Git. `scope` tells its branches from those of other runs. */
  async pin(scope: string): Promise<GitPin | undefined> {
    const { uid, superseding } = this.context;
    if (this.objects.size === 0 && superseding === undefined) return undefined;
    const branches = `pawl/${scope.replace(/[^a-z0-9]+/g, '-')}-${digestOf([uid, scope]).slice(0, 8)}/`;
    // It proves the token and the project now, and not at the first change.
    await this.source.forge?.find(`${branches}plan`, Number.POSITIVE_INFINITY);
    if (!this.checks.some(({ level }) => level === 'fail'))
      this.checks.push({ name: 'git', level: 'pass', message: `Every edit can be made in ${this.source.where}.` });
    return { objects: [...this.objects].sort(), branches };
  }
}

function suspended(object: KubeObject, { tool, owner }: GitOpsOwner): Check {
  const message = `${tool} (${owner}) does not sync ${nameOf(object)} by itself, so the run waits until someone makes it.`;
  return { name: 'git', level: 'warn', message };
}
