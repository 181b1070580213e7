from uav_domain_experts.cli.main import main

main()
