import './waves.css';
import { formatDuration } from '../../../src/api/duration.js';
import type { FleetStatus } from '../../../src/console/api.js';
import { describeVersions, TROUBLED } from '../../../src/fleet/state.js';
import { Facts, Section } from './page.js';
import { inWords, RunLink, State, tintOf } from './state.js';
import { Span } from './time.js';

export function Waves({ status: { waves = [], clusters, counts, failureBudget, versions } }: { status: FleetStatus }) {
  // With stages, a cluster has several rows.
  const troubled = new Set(clusters.flatMap(({ cluster, state }) => (TROUBLED.includes(state) ? cluster : []))).size;
  return (
    <>
      <Facts
        of={{
          Clusters: Object.entries(counts)
            .map(([state, count]) => `${count} ${inWords(state)}`)
            .join(', '),
          'Failure budget': `${troubled} in trouble, of ${failureBudget} allowed`,
          Versions: describeVersions(versions),
        }}
      />
      {waves.map(({ name, canary, soakMs, soakUntil, gates = [] }) => (
        <Section key={name} title={`Wave ${name}`}>
          <p className="mb-2">
            {canary && 'Canary. '}
            {soakMs > 0 ? `Soaks for ${formatDuration(soakMs)}` : 'No soak'}
            {soakUntil && Date.parse(soakUntil) > Date.now() && (
              <>
                , of which <Span to={soakUntil} /> are left
              </>
            )}
            .{gates.length > 0 && ` Gates: ${gates.join(', ')}.`}
          </p>
          <ul className="wave list-unstyled">
            {clusters
              .filter(({ wave }) => wave === name)
              .map(({ cluster, state, changes, change, installed, pointOfNoReturn, waivers, reason, run }) => (
                <li key={cluster} className={`rounded p-2 ${tintOf(state)}`}>
                  <strong>{cluster}</strong> <State is={state} />
                  <div className="small lines">{changes?.join('\n') ?? change ?? installed}</div>
                  {pointOfNoReturn && <div className="small fw-bold">Point of no return: {pointOfNoReturn}</div>}
                  {waivers && <div className="small fw-bold">Waived: {waivers.join(', ')}</div>}
                  <div className="small">{reason}</div>
                  {run && <RunLink run={run} />}
                </li>
              ))}
          </ul>
        </Section>
      ))}
    </>
  );
}
