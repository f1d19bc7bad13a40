/** What one person may do. Pure. */

import { type Refusal, refusal } from '../api/errors.js';
import { say } from '../api/reasons.js';
import type { ClusterList } from '../api/report.js';
import { hasLabels } from '../api/selector.js';
import { isFleet, type Status } from '../fleet/state.js';
import type { ClusterAccess, Control, Role } from './api.js';
import { folded, type Gap, type User } from './claims.js';
import type { Grant } from './config.js';

const ROLES: Role[] = ['viewer', 'operator', 'approver'];

const GAPS: Record<Gap, { why: string; remedy: string }> = {
  overage: {
    why: 'The identity provider sent none of their groups, because they are in too many. Entra sends at most 200.',
    remedy:
      'In Entra, have the groups claim hold only "Groups assigned to the application", and assign the groups there. Or assign app roles, and set oidc.groupsClaim to roles.',
  },
  'no-groups': {
    why: 'The identity provider sent no groups.',
    remedy:
      'If they are in one, have the provider send it, and check oidc.groupsClaim. Where that takes the scope groups, set oidc.scopes to [profile, email, groups].',
  },
  'no-address': {
    why: 'The identity provider vouches for no e-mail address of theirs.',
    remedy: "Have it verified there. At Google use the organisation's account, and at Entra use groups or app roles.",
  },
};

function isFor({ groups = [], emails = [], domains = [] }: Grant, user: User): boolean {
  return (
    groups.some((group) => user.groups.includes(group)) ||
    emails.some((email) => folded(email) === user.email) ||
    domains.some((domain) => folded(domain) === user.domain)
  );
}

export class Access {
  private readonly grants: Grant[] | undefined;
  private readonly labels: Map<string, Record<string, string>>;

  /** With no `grants` there is no OIDC, and whoever got in may do everything. */
  constructor(
    readonly user: User,
    grants: Grant[] | undefined,
    { clusters }: ClusterList,
  ) {
    this.grants = grants?.filter((grant) => isFor(grant, user));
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
    const own = this.grants?.filter((grant) => grant.role === role || role === 'viewer');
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
    const { name, gaps = [] } = this.user;
    const why = gaps.map((gap) => ` ${GAPS[gap].why}`).join('');
    // No group that they join would reach the console.
    const ask = gaps.includes('overage') ? [] : ["Ask for it: the console's configuration says who has which role."];
    return refusal(
      'role/lacking',
      say`${{ user: name, gaps }} does not have the role ${{ role }} ${where}.${why}`,
      [...ask, ...gaps.map((gap) => GAPS[gap].remedy), 'Then log in again.'].join(' '),
    );
  }
}
