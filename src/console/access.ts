/** What one person may do. Pure. */

import { type Refusal, refusal } from '../api/errors.js';
import { say } from '../api/reasons.js';
import type { ClusterList } from '../api/report.js';
import { hasLabels } from '../api/selector.js';
import { isFleet, type Status } from '../fleet/state.js';
import type { Signer } from '../run/statement.js';
import type { ClusterAccess, Control, Role } from './api.js';
import type { Grant } from './config.js';

const ROLES: Role[] = ['viewer', 'operator', 'approver'];

export class Access {
  private readonly labels: Map<string, Record<string, string>>;

  /** With no `grants` there is no OIDC, and whoever got in may do everything. */
  constructor(
    readonly user: Signer,
    private readonly grants: Grant[] | undefined,
    { clusters }: ClusterList,
  ) {
    this.labels = new Map(clusters.map(({ name, labels = {} }) => [name, labels]));
  }

  /** Those that this person may see. */
  get clusters(): ClusterAccess[] {
    const all = [...this.labels].map(([name, labels]) => ({
      name,
      labels,
      roles: ROLES.filter((role) => this.may(role, [name])),
    }));
    return all.filter(({ roles }) => roles.length > 0);
  }

  /** On all of them. A cluster that the worker does not know has no labels, and an empty list stands for one. */
  may(role: Role, clusters: string[]): boolean {
    const own = this.grants?.filter(
      (grant) =>
        (grant.role === role || role === 'viewer') && grant.groups.some((group) => this.user.groups.includes(group)),
    );
    const covers = (name: string) => own?.some((grant) => hasLabels(this.labels.get(name) ?? {}, grant.labels)) ?? true;
    return (clusters.length > 0 ? clusters : ['']).every(covers);
  }

  /** The management clusters that a run changes. A member's key may end in a workload cluster's namespace and name. */
  clustersOf(status: Status, control?: Control): string[] {
    if (!isFleet(status)) return [status.cluster];
    // An approval is for one wave, and any other control for the whole fleet.
    if (control === 'approve' && status.toApprove) return status.toApprove;
    const keys = status.clusters.map(({ cluster }) => cluster);
    return [...new Set(keys.map((key) => (this.labels.has(key) ? key : key.replace(/\/[^/]+\/[^/]+$/, ''))))];
  }

  /** An approver of one of a fleet's waves has to see the fleet. */
  sees(clusters: string[]): boolean {
    return this.may('viewer', clusters) || clusters.some((name) => this.may('approver', [name]));
  }

  require(role: Role, clusters: string[]): void {
    if (!this.may(role, clusters)) throw this.lacking(role, 'for this');
  }

  /** For a list, which shows each person their own part. */
  requireAnywhere(role: Role): this {
    if ([...this.labels.keys(), ''].some((name) => this.may(role, [name]))) return this;
    throw this.lacking(role, 'on any management cluster');
  }

  private lacking(role: Role, where: string): Refusal {
    const remedy = "Ask to join a group that has it in the console's configuration, and log in again.";
    return refusal(
      'role/lacking',
      say`${{ user: this.user.name }} does not have the role ${{ role }} ${where}.`,
      remedy,
    );
  }
}
