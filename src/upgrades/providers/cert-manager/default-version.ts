import { compareVersions } from '../../../lib/versions.js';

/** The cert-manager that clusterctl installs, by the first Cluster API release that has it. */
const DEFAULTS = Object.entries({
  'v1.7.0': 'v1.14.4',
  'v1.7.2': 'v1.14.5',
  'v1.7.3': 'v1.15.0',
  'v1.7.4': 'v1.15.1',
  'v1.7.5': 'v1.15.2',
  'v1.7.6': 'v1.15.3',
  'v1.7.7': 'v1.16.0',
  'v1.7.8': 'v1.16.1',
  'v1.8.0': 'v1.15.2',
  'v1.8.2': 'v1.15.3',
  'v1.8.4': 'v1.16.0',
  'v1.8.5': 'v1.16.1',
  'v1.8.10': 'v1.16.3',
  'v1.9.0': 'v1.16.2',
  'v1.9.5': 'v1.16.3',
  'v1.10.0': 'v1.16.3',
  'v1.10.1': 'v1.17.1',
  'v1.10.2': 'v1.17.2',
  'v1.10.4': 'v1.18.1',
  'v1.10.8': 'v1.19.1',
  'v1.11.0': 'v1.18.2',
  'v1.11.3': 'v1.19.1',
  'v1.11.6': 'v1.19.3',
  'v1.11.7': 'v1.19.4',
  'v1.11.8': 'v1.20.1',
  'v1.11.9': 'v1.20.2',
  'v1.12.0': 'v1.19.1',
  'v1.12.3': 'v1.19.3',
  'v1.12.4': 'v1.19.4',
  'v1.12.5': 'v1.20.1',
  'v1.12.6': 'v1.20.2',
  'v1.12.10': 'v1.20.3',
  'v1.12.11': 'v1.21.0',
  'v1.13.0': 'v1.20.2',
  'v1.13.4': 'v1.20.3',
  'v1.13.5': 'v1.21.1',
  'v1.14.0': 'v1.21.1',
});

/** With no core provider, the newest; with one older than the table, the oldest. */
export function defaultCertManagerVersion(core: string | undefined): string {
  const release = core?.replace(/[-+].*/, '');
  const row =
    DEFAULTS.findLast(([first]) => release === undefined || compareVersions(first, release) <= 0) ?? DEFAULTS[0];
  return row?.[1] as string;
}
