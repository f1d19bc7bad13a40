import { ADDON_CHECKS } from '../addons/check.js';
import { INSIDE_CHECKS } from '../inside/inspect.js';

/** The checks of a plan whose failure `--waive` can pass. */
export const WAIVABLE = [
  'gitops',
  'render',
  'owner',
  'coredns',
  'settled',
  'pinned-image',
  'boot-version',
  'mixed-images',
  'class-patches',
  'hold',
  'stray-machines',
  'unverifiable',
  'cluster-api-support',
  'cert-manager-support',
  'released',
  'vendor',
  'kubeadm',
  'behaviour',
  ...INSIDE_CHECKS,
  ...ADDON_CHECKS,
];
