# PostgreSQL for a team that has Docker. docs/cluster.md gives the steps.
services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    # Each start creates a self-signed certificate. Clients authenticate the server by SCRAM
    # channel binding, so they need no copy of it.
    command:
      - bash
      - -ec
      - |
        tls_directory=$$(mktemp -d)
        openssl req -x509 -newkey rsa:3072 -sha256 -nodes -subj /CN=pssp-opt -days 36500 \
          -keyout "$$tls_directory/server.key" -out "$$tls_directory/server.crt"
        chown -R postgres "$$tls_directory"
        exec docker-entrypoint.sh postgres -c max_connections=300 -c ssl=on \
          -c ssl_key_file="$$tls_directory/server.key" -c ssl_cert_file="$$tls_directory/server.crt"
    environment:
      POSTGRES_DB: pssp
      POSTGRES_USER: pssp_admin
      POSTGRES_PASSWORD: ${PSSP_ADMIN_PASSWORD:?set PSSP_ADMIN_PASSWORD to a new password}
    ports:
      - "${PSSP_LISTEN:-127.0.0.1}:5432:5432"
    volumes:
      - data:/var/lib/postgresql/data

volumes:
  data:
