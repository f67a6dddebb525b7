# Deploys what `throttle-guard export build/guard` wrote.

terraform {
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 5.0"
    }
  }
}

variable "bucket" {
  description = "A bucket in the provider's Region. Whoever can write to it can change the guard's code."
  type        = string
}

locals {
  folder = "${path.module}/build/guard"
  # Never pass it through templatefile(): it has placeholders of its own.
  template = "${local.folder}/template.json"
  zip      = jsondecode(file(local.template)).Metadata.ThrottleGuardZip
}

data "aws_s3_bucket" "code" {
  bucket = var.bucket
}

resource "aws_s3_object" "zip" {
  bucket = var.bucket
  key    = "throttle-guard/${local.zip}"
  source = "${local.folder}/${local.zip}"

  lifecycle {
    create_before_destroy = true # a rollback needs the earlier zip until the stack's update is over
  }
}

resource "aws_s3_object" "template" {
  bucket = var.bucket
  key    = "throttle-guard/${filesha256(local.template)}.json" # a new URL is what updates the stack
  source = local.template
}

resource "aws_cloudformation_stack" "guard" {
  name         = "ThrottleGuard"
  template_url = "https://${data.aws_s3_bucket.code.bucket_regional_domain_name}/${aws_s3_object.template.key}"
  capabilities = ["CAPABILITY_IAM"]

  parameters = {
    CodeBucket          = var.bucket
    CodeBucketPerRegion = "false"
    CodeKey             = aws_s3_object.zip.key
    LedgerRevision      = "0" # a new value brings back a ledger that was deleted
    PermissionsBoundary = ""  # the name of a managed policy, if your roles must have one
  }
}

output "topic" {
  value = aws_cloudformation_stack.guard.outputs["Topic"]
}
