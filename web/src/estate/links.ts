import { pathOf } from '../paths.js';
import type { Row } from './rows.js';

export const pageOf = ({ cluster, workload }: Pick<Row, 'cluster' | 'workload'>) =>
  pathOf('clusters', cluster, ...(workload?.split('/') ?? []));

export const planOf = (rows: Row[]) => `/plan?${new URLSearchParams(rows.map(({ kind, key }) => [kind, key]))}`;
