# shellcheck shell=bash
# What the S3 and HTTP ports link, two real S3 servers, and MPI for the example.
apt_install libcurl4-openssl-dev libexpat1-dev curl openssl mpich libmpich-dev
conda_env s3-servers minio-server garage
# One of the releases of libcurl whose own signing takes a "+" for a space.
conda_env curl-8.18 libcurl=8.18
