import { minorsBetween, PRERELEASE, parse } from '../../../lib/kubernetes-versions.js';

export {
  ascending,
  compareKubernetes,
  isVersion,
  minorOf,
  minorsBetween,
  sameMinor,
  sameVersion,
} from '../../../lib/kubernetes-versions.js';

/** Whether a kubelet or a control plane that reports one version is what a spec asks for with the other. */
export function runs(reported: string, wanted: string): boolean {
  const [is, wants] = [parse(reported), parse(wanted)];
  if (is.major !== wants.major || is.minor !== wants.minor) return false;
  if (is.patch === undefined || wants.patch === undefined) return true;
  if (wants.suffix) return is.patch === wants.patch && sameBuild(is.suffix, wants.suffix);
  // EKS and GKE are asked for a minor, written with the patch 0, and choose the patch themselves.
  if (wants.patch === 0 && /^-(eks|gke)/.test(is.suffix)) return true;
  return is.patch === wants.patch && !PRERELEASE.test(is.suffix);
}

/** Some vendors' kubelets spell the suffix otherwise: k0s leaves its number out, and EKS Distro puts a commit there. */
function sameBuild(reported: string, wanted: string): boolean {
  if (wanted.startsWith('-eks-')) return reported.startsWith('-eks-');
  return reported === wanted || (reported.startsWith('+') && wanted.startsWith(`${reported}.`));
}

/** How many minors a kubelet may be behind the API server. */
export function allowedSkew(kubelet: string): number {
  return minorsBetween('v1.25', kubelet) < 0 ? 2 : 3;
}
