import { Check } from 'lucide-react';
import { Button } from 'react-bootstrap';
import { formatDuration } from '../../../src/api/duration.js';
import type { FleetStatus } from '../../../src/console/api.js';
import { describeVersions } from '../../../src/fleet/state.js';
import { useAddress } from '../parts/address.js';
import { Section } from '../parts/page.js';
import { counted } from '../parts/prose.js';
import { inWords, State, toneOf } from '../parts/state.js';
import { Span } from '../parts/time.js';
import { countsOf, isTroubled, stagesOf, type Wave } from './pipeline.js';
import { Tally } from './tally.js';

/** Its table is the list of clusters below it. */
export function Pipeline({ status }: { status: FleetStatus }) {
  const { clusters, failureBudget, versions } = status;
  // With stages, a cluster has several rows.
  const distinct = (rows: typeof clusters) => new Set(rows.map(({ cluster }) => cluster)).size;
  const about = `${counted(distinct(clusters), 'cluster')}; ${distinct(clusters.filter(isTroubled))} in trouble, of ${failureBudget} allowed`;
  return (
    <Section title="Waves" about={about}>
      {stagesOf(status).map(({ name, waves }) => (
        <div key={name ?? ''} className="stage">
          <div className="stage-name">
            {name && <h3>{name}</h3>}
            <span className="small text-body-secondary">
              {describeVersions(versions.flatMap(({ stage, ...each }) => (stage === name ? each : []))) ||
                inWords(waves[0]?.type ?? '')}
            </span>
          </div>
          <ol className="waves">
            {waves.map((wave) => (
              <WaveCard key={wave.name} wave={wave} status={status} />
            ))}
          </ol>
        </div>
      ))}
    </Section>
  );
}

function WaveCard({ wave, status: { phase, outcome } }: { wave: Wave; status: FleetStatus }) {
  const { name, title, state, rows, canary, soakMs, soakUntil, gates = [] } = wave;
  const [, set] = useAddress();
  const now = outcome ?? phase;
  const isSoaking = !outcome && soakUntil && Date.parse(soakUntil) > Date.now();
  const showClusters = () => {
    set({ wave: name, state: '', find: '', page: '' });
    document.getElementById('clusters')?.scrollIntoView();
  };
  return (
    <li className={`wave ${state === 'current' ? `current border-${toneOf(now)}` : ''}`}>
      <div className="wave-name">
        <Button variant="link" aria-label={`Clusters of wave ${name}`} onClick={showClusters}>
          {title}
        </Button>
        {canary && <State is="canary" />}
        {state === 'current' && <State is={now} />}
        {state === 'done' && <Check role="img" aria-label="passed" className="text-success-emphasis" />}
      </div>
      <Tally counts={countsOf(rows)} />
      <div className="small text-body-secondary">
        {soakMs > 0 && `Soaks for ${formatDuration(soakMs)}`}
        {isSoaking && (
          <>
            , of which <Span to={soakUntil} /> are left
          </>
        )}
        {gates.length > 0 && <div>Gates: {gates.join(', ')}</div>}
      </div>
    </li>
  );
}
