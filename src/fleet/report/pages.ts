import type { ClusterReport } from '../../api/report.js';

/** Asks for one result after another, and joins them. */
export async function wholeReport(read: (after?: string) => Promise<ClusterReport>): Promise<ClusterReport> {
  let { more, ...whole } = await read();
  while (more) {
    const page = await read(more);
    const faults = [...new Set([...whole.faults, ...page.faults])];
    const state = faults.length > 0 ? 'partial' : 'complete';
    whole = { ...whole, state, faults, workloads: [...whole.workloads, ...page.workloads] };
    more = page.more;
  }
  return whole;
}
