import type { ReactNode } from 'react';
import { Alert } from 'react-bootstrap';
import { remedyOf, textOf } from '../../../src/api/remedies.js';
import type { Located, Place, Route, Stage } from '../../../src/api/route.js';
import {
  alikeFindings,
  changeOf,
  FINDINGS,
  GOAL_IS_MET,
  isMet,
  noReturnOf,
  skippingOf,
} from '../../../src/fleet/route/words.js';
import { keyOfMember } from '../../../src/fleet/state.js';
import { grouped } from '../../../src/lib/grouped.js';
import { Advice } from '../parts/advice.js';
import { AboutCluster, InForm, type Taker } from '../parts/options.js';
import { Facts } from '../parts/page.js';
import { counted, withTimes } from '../parts/prose.js';
import { targetOf } from '../planning/targets.js';
import { Few, Names } from './few.js';

export interface OnRoute {
  route: Route;
  /** Takes the options that the goal has itself. */
  goal: Taker;
}

export const titleOf = ({ type }: Stage, index: number) => `Stage ${index + 1}: ${targetOf(type)?.label ?? type}`;

export function Found({ route, goal }: OnRoute) {
  const { stages, machines } = route;
  const clusters = new Set(stages.flatMap((stage) => stage.clusters.map(keyOfMember))).size;
  const findings = (list: keyof typeof FINDINGS) => <Findings route={route} goal={goal} of={route[list]} />;
  return (
    <>
      {isMet(route) && <p>{GOAL_IS_MET}</p>}
      {stages.length > 0 && (
        <p className="fs-6 mb-2">
          <strong>{counted(stages.length, 'stage')}</strong> on <strong>{counted(clusters, 'cluster')}</strong>, with{' '}
          <strong>{counted(machines, 'Machine')}</strong> replaced in all.
        </p>
      )}
      <InForm {...goal}>
        {skippingOf(route).map((each) => (
          <p key={textOf(each)} className="text-body-secondary">
            <Advice of={each} />
          </p>
        ))}
      </InForm>
      {(['blockers', 'needs'] as const).map(
        (list) =>
          route[list].length > 0 && (
            <Alert key={list} variant={list === 'needs' ? 'warning' : 'danger'}>
              <h3>
                {FINDINGS[list]} ({route[list].length})
              </h3>
              {findings(list)}
              {list === 'blockers' && <p className="mt-2 mb-0">No fleet is made until these are mended or left out.</p>}
            </Alert>
          ),
      )}
      <ol className="route-stages">
        {stages.map((stage, index) => (
          <StageView key={stage.name} stage={stage} index={index} />
        ))}
      </ol>
      {(['warnings', 'unknowns'] as const).map(
        (list) =>
          route[list].length > 0 && (
            <details key={list} className="mb-2">
              <summary>
                {FINDINGS[list]} ({route[list].length})
              </summary>
              {findings(list)}
            </details>
          ),
      )}
    </>
  );
}

function StageView({ stage, index }: { stage: Stage; index: number }) {
  const changes = grouped(stage.clusters, (member) => changeOf(member, '→'));
  return (
    <li>
      <h3>{titleOf(stage, index)}</h3>
      <Facts
        of={{
          [counted(stage.clusters.length, 'cluster')]: (
            <Few of={[...changes]}>
              {([change, members]) => (
                <div key={change}>
                  {change}
                  <Names of={members.map(keyOfMember)} />
                </div>
              )}
            </Few>
          ),
          Why: stage.why.length > 0 && (
            <Few of={stage.why} most={2}>
              {({ message }) => <div key={message}>{message}</div>}
            </Few>
          ),
          'Machines replaced': String(stage.machines),
          'Point of no return': noReturnOf(stage),
        }}
      />
    </li>
  );
}

function Findings({ of, route, goal }: OnRoute & { of: Located[] }) {
  return alikeFindings(of).map((alike) => (
    <div key={alike[0]?.[0].code} className="mt-2">
      <Few of={alike} most={3}>
        {(same) => (
          <div key={same[0].message} className="lines mb-2">
            <AboutMember place={same[0]} route={route} goal={goal}>
              {withTimes(same[0].message)} <Advice of={remedyOf(same[0])} />
            </AboutMember>
            <Names of={[...new Set(same.map(keyOfMember))]} />
          </div>
        )}
      </Few>
    </div>
  ));
}

/** An option in here changes the goal if it can, and else leads to a plan for this cluster. */
export function AboutMember({ place, route, goal, children }: OnRoute & { place: Place; children: ReactNode }) {
  return (
    <AboutCluster place={place} {...requestFor(route, place)}>
      <InForm {...goal}>{children}</InForm>
    </AboutCluster>
  );
}

/** A workload cluster's findings are of its whole way, and a management cluster's of its next stage. */
function requestFor({ stages }: Route, place: Place) {
  const runs = stages.flatMap(({ type, clusters }) =>
    clusters.flatMap((member) => (keyOfMember(member) === keyOfMember(place) ? { type, input: member.upgrade } : [])),
  );
  return runs.at(place.name ? -1 : 0);
}
