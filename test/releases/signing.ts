/** Stands in for Sigstore's authority and transparency log, with the formats of Fulcio and Rekor. */
import { createHash, generateKeyPairSync, KeyObject, sign, webcrypto } from 'node:crypto';
import * as x509 from '@peculiar/x509';
import { canonicalJson } from '../../src/releases/digest.js';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const ISSUER_OID = '1.3.6.1.4.1.57264.1.1';
const hash = (bytes) => createHash('sha256').update(bytes).digest();
const base64 = (bytes) => Buffer.from(bytes).toString('base64');

function bundleOf(content, signature, verificationMaterial) {
  const messageDigest = { algorithm: 'SHA2_256', digest: base64(hash(content)) };
  return {
    mediaType: 'application/vnd.dev.sigstore.bundle+json;version=0.1',
    verificationMaterial,
    messageSignature: { messageDigest, signature: base64(signature) },
  };
}

export function keySigner() {
  const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const signed = (bytes) => sign('sha256', Buffer.from(bytes), privateKey);
  return {
    pem: publicKey.export({ type: 'spki', format: 'pem' }),
    der: publicKey.export({ type: 'spki', format: 'der' }),
    signed,
    bundle: (content) => bundleOf(content, signed(content), { publicKey: { hint: '' } }),
  };
}

export async function sigstoreInstance() {
  const newKeys = () => webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const [keys, log] = [await newKeys(), keySigner()];
  const issue = (subject, publicKey, extensions) =>
    x509.X509CertificateGenerator.create({
      ...{ subject, issuer: 'CN=authority', publicKey, signingKey: keys.privateKey, signingAlgorithm: ALGORITHM },
      ...{ notBefore: new Date(Date.now() - 60_000), notAfter: new Date(Date.now() + 600_000), extensions },
    });
  const authority = await issue('CN=authority', keys.publicKey, [new x509.BasicConstraintsExtension(true)]);
  const logId = { keyId: base64(hash(log.der)) };
  const chainOf = ({ rawData }) => ({ certificates: [{ rawBytes: base64(rawData) }] });
  return {
    trustedRoot: JSON.stringify({
      certificateAuthorities: [{ certChain: chainOf(authority) }],
      tlogs: [{ logId, publicKey: { rawBytes: base64(log.der), keyDetails: 'PKIX_ECDSA_P256_SHA_256' } }],
    }),
    async bundle(content, identity, issuer) {
      const own = await newKeys();
      const certificate = await issue('CN=signer', own.publicKey, [
        new x509.SubjectAlternativeNameExtension([{ type: 'url', value: identity }]),
        new x509.Extension(ISSUER_OID, false, Buffer.from(issuer)),
      ]);
      const signature = sign('sha256', Buffer.from(content), KeyObject.from(own.privateKey));
      const kindVersion = { kind: 'hashedrekord', version: '0.0.1' };
      const spec = {
        data: { hash: { algorithm: 'sha256', value: hash(content).toString('hex') } },
        signature: { content: base64(signature), publicKey: { content: base64(certificate.toString('pem')) } },
      };
      const body = base64(canonicalJson({ apiVersion: kindVersion.version, kind: kindVersion.kind, spec }));
      const entry = { integratedTime: Math.floor(Date.now() / 1000), logIndex: 1 };
      const promise = log.signed(canonicalJson({ ...entry, body, logID: hash(log.der).toString('hex') }));
      const inclusionPromise = { signedEntryTimestamp: base64(promise) };
      return bundleOf(content, signature, {
        x509CertificateChain: chainOf(certificate),
        tlogEntries: [{ ...entry, logId, kindVersion, inclusionPromise, canonicalizedBody: body }],
      });
    },
  };
}
