# The keys of the Secret that releases up to 0.3.0 wrote, and the label of each PEM block. The test makes the blocks.
ca.crt: CERTIFICATE
ca.key: PRIVATE KEY
tls.crt: CERTIFICATE
tls.key: PRIVATE KEY
version: '1'
