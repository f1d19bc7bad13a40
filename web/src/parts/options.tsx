/** An option in a remedy is a button. The view around the remedy says what it is about, and so what the button does. */
import { createContext, type ReactNode, useContext } from 'react';
import { Button } from 'react-bootstrap';
import { useLocation } from 'wouter';
import type { Action } from '../../../src/api/remedies.js';
import type { Place } from '../../../src/api/route.js';
import type { RunIdentity } from '../../../src/api/run.js';
import { showInFleetFile } from '../../../src/fleet/advice.js';
import { type Field, type Fields, isWhole, type Option } from '../planning/fields.js';
import { addressWith, TARGETS, targetOf } from '../planning/targets.js';
import { useClusters } from '../reading.js';

export interface Taker {
  fields: Fields;
  /** Absent for someone who may not plan. */
  take?(option: Option): void;
  cluster?: string;
}

/** The innermost comes first. */
const Takers = createContext<Taker[]>([]);

/** Options in here are given to `take`, unless `fields` lacks them. */
export function InForm({ children, ...taker }: Taker & { children: ReactNode }) {
  const outer = useContext(Takers);
  return <Takers.Provider value={[taker, ...outer]}>{children}</Takers.Provider>;
}

/** The management cluster that the view is about, if it is about one. */
export function useAboutCluster(): string | undefined {
  return useContext(Takers).find(({ cluster }) => cluster)?.cluster;
}

interface LeadingProps {
  cluster: string;
  fields: Fields;
  addressOf(option: Option): string;
  children: ReactNode;
}

function Leading({ cluster, fields, addressOf, children }: LeadingProps) {
  const [, navigate] = useLocation();
  const roles = useClusters().data?.clusters.find(({ name }) => name === cluster)?.roles;
  const take = roles?.includes('operator') ? (option: Option) => navigate(addressOf(option)) : undefined;
  return (
    <InForm fields={fields} take={take} cluster={cluster}>
      {children}
    </InForm>
  );
}

function addressOfRun(run: string, cluster: string, { key, value }: Option): string {
  return `/plan?${new URLSearchParams({ run, cluster, option: key, value: JSON.stringify(value) ?? '' })}`;
}

/** Options in here lead to a plan that is filled in with the run's request. */
export function AboutRun({ run: { run, type, cluster }, children }: { run: RunIdentity; children: ReactNode }) {
  const target = targetOf(type);
  if (!target) return children;
  return (
    <Leading cluster={cluster} fields={target.fields} addressOf={(to) => addressOfRun(run, cluster, to)}>
      {children}
    </Leading>
  );
}

interface ClusterProps {
  place: Place;
  /** With `input`: what the plan is to ask for, if not the usual. */
  type?: string;
  input?: object;
  children: ReactNode;
}

/** Options in here lead to a plan for this cluster. One that supersedes a run has that run's request. */
export function AboutCluster({ place, type, input, children }: ClusterProps) {
  const target = targetOf(type) ?? TARGETS.find(({ kind }) => kind === (place.name ? 'workload' : 'management'));
  if (!target) return children;
  const addressOf = (option: Option) =>
    option.key === 'supersede'
      ? addressOfRun(String(option.value), place.cluster, option)
      : addressWith(target, place, input, option);
  return (
    <Leading cluster={place.cluster} fields={target.fields} addressOf={addressOf}>
      {children}
    </Leading>
  );
}

export function OptionAction({ action }: { action: Extract<Action, { action: 'option' }> }) {
  const { fields, take } = useContext(Takers).find((each) => action.key in each.fields) ?? {};
  const field = fields?.[action.key];
  // Only a fleet has no form: its request is a file.
  if (!field) return <code>{showInFleetFile(action).replaceAll('`', '')}</code>;
  const label = labelOf(field, action);
  if (!take) return `“${label}”`;
  return (
    <Button size="sm" variant="plain" className="py-0 align-baseline text-start" onClick={() => take(action)}>
      {label}
    </Button>
  );
}

function labelOf({ label, look, write }: Field, option: Option): string {
  const { key, value } = option;
  if (key === 'waive' && value) return `Waive ${write(value)}`;
  if (key === 'supersede' && value) return `Supersede ${value}`;
  // A pattern such as [{path: PATH}] shows what to type.
  const shows = look === 'yaml' ? value !== undefined : isWhole(option) && value !== true;
  return shows ? `${label}: ${write(value)}` : label;
}
