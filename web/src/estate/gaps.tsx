import { Alert } from 'react-bootstrap';
import { listed } from '../../../src/api/reasons.js';
import { Busy } from '../parts/loaded.js';
import type { Estate } from './reports.js';

export const NO_CLUSTERS = "The worker has no clusters. Add them to its configuration's clusters.";

export const isWhole = ({ clusters, reports }: Estate) =>
  reports.length === clusters.length && reports.every(({ state }) => state === 'complete');

/** Says what a list or a count lacks. */
export function Gaps({ estate: { clusters, reports } }: { estate: Estate }) {
  const [unread, partial] = ['unreachable', 'partial'].map((wanted) =>
    listed(reports.flatMap(({ cluster, state }) => (state === wanted ? cluster : []))),
  );
  const left = clusters.length - reports.length;
  return (
    <>
      {left > 0 && <Busy doing={`Reading ${left} of ${clusters.length} management clusters`} />}
      {(unread || partial) && (
        <Alert variant="warning" className="py-2">
          {unread && `The providers and workload clusters of ${unread} could not be read, and are missing below. `}
          {partial && `Only a part of ${partial} could be read, so some of it may be missing below.`}
        </Alert>
      )}
    </>
  );
}
