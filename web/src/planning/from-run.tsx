import { Link, Redirect } from 'wouter';
import type { Place } from '../../../src/api/route.js';
import type { RunRequest } from '../../../src/console/planning.js';
import { parseJson } from '../../../src/lib/json.js';
import { useAddress } from '../parts/address.js';
import { Loaded } from '../parts/loaded.js';
import { pathOf, withQuery } from '../paths.js';
import { useApi } from '../reading.js';
import { addressWith, targetOf } from './targets.js';

/** Leads on to a plan that has a run's request, and the option that the URL names. */
export function FromRun({ run }: { run: string }) {
  const [address] = useAddress();
  const path = withQuery(pathOf('api', 'runs', run, 'request'), { cluster: address.get('cluster') });
  const option = { key: address.get('option') ?? '', value: parseJson(address.get('value') ?? '') };
  return (
    <Loaded reading={useApi<RunRequest>(path)} doing="Reading the run's request">
      {({ type, input, stopped }) => {
        const target = targetOf(type);
        if (!target) return <Link href="/clusters">Such a run cannot be planned here. Choose a cluster.</Link>;
        const request = { ...input, ...(stopped && option.key !== 'supersede' && { supersede: run }) };
        return <Redirect to={addressWith(target, input as object as Place, request, option)} replace />;
      }}
    </Loaded>
  );
}
