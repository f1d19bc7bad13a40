import { dig, type JsonObject, type KubeObject } from '../../src/kube/objects.js';
import { isSigningRequest } from '../pki.js';

/** Which webhook was called. */
export interface Call {
  /** `namespace/name`. */
  service: string;
  path: string;
}

export interface AdmissionRequest extends Call {
  uid: string;
  operation: 'CREATE' | 'UPDATE' | 'DELETE' | 'CONNECT';
  kind: { group: string; version: string; kind: string };
  subResource?: string;
  name?: string;
  namespace?: string;
  object: KubeObject | null;
  oldObject: KubeObject | null;
  userInfo: { username: string };
  dryRun: boolean;
}

/** Undefined admits. `patch` is a JSON patch, which only a mutating webhook may give. */
export type Verdict = undefined | { deny: string } | { patch: JsonObject[] };

export type Admit = (request: AdmissionRequest) => Verdict | Promise<Verdict>;

/** Returns the converted object, or undefined to keep the fields. The lab sets `apiVersion`. Throwing fails the call. */
export type Convert = (
  object: KubeObject,
  desiredApiVersion: string,
  call: Call,
) => KubeObject | undefined | Promise<KubeObject | undefined>;

export interface ConversionRequest {
  uid: string;
  desiredAPIVersion: string;
  objects: KubeObject[];
}

export function admissionResponse(uid: string, verdict: Verdict): JsonObject {
  if (!verdict) return { uid, allowed: true };
  if ('deny' in verdict) return { uid, allowed: false, status: { code: 403, message: verdict.deny } };
  const patch = Buffer.from(JSON.stringify(verdict.patch)).toString('base64');
  return { uid, allowed: true, patchType: 'JSONPatch', patch };
}

export async function conversionResponse(request: ConversionRequest, call: Call, convert: Convert | undefined) {
  const { uid, desiredAPIVersion: apiVersion } = request;
  try {
    const convertedObjects = [];
    for (const object of request.objects) {
      convertedObjects.push({ ...((await convert?.(object, apiVersion, call)) ?? object), apiVersion });
    }
    return { uid, convertedObjects, result: { status: 'Success' } };
  } catch (error) {
    return { uid, result: { status: 'Failure', message: String(error) } };
  }
}

/** The two answers by which `cmctl check api` knows cert-manager's webhook. */
export function admitAsCertManager({ kind, operation, path, object, userInfo }: AdmissionRequest): Verdict {
  if (kind.group !== 'cert-manager.io' || kind.kind !== 'CertificateRequest' || operation !== 'CREATE') return;
  if (path === '/mutate') return { patch: [{ op: 'add', path: '/spec/username', value: userInfo.username }] };
  const pem = Buffer.from(String(dig(object, 'spec', 'request')), 'base64').toString();
  return isSigningRequest(pem)
    ? undefined
    : { deny: 'spec.request: Invalid value: error decoding certificate request' };
}
